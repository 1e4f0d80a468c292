#pragma once

#include <string>

#include "frontend/ir/builder.h"

namespace detc {

/// A number that has no dtype yet. `long double` holds every 64-bit integer and `f64` exactly.
struct Literal {
  long double number = 0;
  bool is_boolean = false;
};

std::string to_string(Literal literal);

/// The literal as an element of `dtype`. A float rounds, by way of `f64`. Fails on a fraction in
/// an integer dtype, and on a number out of range.
uint64_t literal_bits(Literal literal, DType dtype);

/// The scalar that a literal of this size is at each run. Requires that `dtype` holds it.
Value size_literal(Builder& builder, const Size& size, DType dtype);

/// The lowest and highest size that a literal of `dtype` may be.
DimRange sizes_held_by(DType dtype);

/// The value of an element of `bool` or an integer dtype.
long double integer_value(uint64_t bits, DType dtype);

}  // namespace detc
