#pragma once

#include <algorithm>

#include "support/error.h"
#include "tensor/formula.h"

namespace detc {

/// Joins `b` into `a`, as a step of `formula` does. Throws if that overflows.
inline void apply_step(const Formula& formula, Formula::Kind kind, int64_t& a, int64_t b) {
  using Kind = Formula::Kind;
  const int64_t divisor = std::max<int64_t>(b, 1);
  bool overflows = false;
  switch (kind) {
    case Kind::Add: overflows = __builtin_add_overflow(a, b, &a); break;
    case Kind::Subtract: overflows = __builtin_sub_overflow(a, b, &a); break;
    case Kind::Multiply: overflows = __builtin_mul_overflow(a, b, &a); break;
    case Kind::Divide: a = floor_div(a, divisor); break;
    case Kind::Remainder: a = a % divisor + (a % divisor < 0 ? divisor : 0); break;
    case Kind::Min: a = std::min(a, b); break;
    case Kind::Max: a = std::max(a, b); break;
    case Kind::AtMost: a = a <= b ? 1 : 0; break;
    case Kind::Equal: a = a == b ? 1 : 0; break;
    default: DETC_UNREACHABLE();
  }
  if (overflows) fail("the formula ", quote(formula.text()), " overflows");
}

}  // namespace detc
