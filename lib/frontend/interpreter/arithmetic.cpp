#include "frontend/interpreter/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frontend/elementary/host.h"
#include "frontend/ir/scalar.h"
#include "support/error.h"

namespace detc::interpreter {
namespace {

template <class T>
bool compare(Op op, T a, T b) {
  switch (op) {
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    case Op::Ge: return a >= b;
    default: DETC_UNREACHABLE();
  }
}

template <class Float>
Float extreme(Op op, Float a, Float b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  const bool a_is_lower = a == b ? std::signbit(a) : a < b;
  return a_is_lower == (op == Op::Minimum) ? a : b;
}

template <class Float>
Float float_arithmetic(Op op, Float a, Float b, Float c) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::fabs(a);
    case Op::Sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Minimum:
    case Op::Maximum: return extreme(op, a, b);
    case Op::Fma: return std::fma(a, b, c);
    default: DETC_ASSERT(is_elementary(op)); return elementary(op, a, b);
  }
}

/// `Float` is the dtype's compute dtype.
template <class Float>
uint64_t apply_to_floats(Op op, DType dtype, uint64_t a, uint64_t b, uint64_t c) {
  const auto read = [&](uint64_t bits) { return static_cast<Float>(number_of(bits, dtype)); };
  if (op == Op::IsFinite) return std::isfinite(read(a));
  if (is_comparison(op)) return compare(op, read(a), read(b));
  return bits_of(float_arithmetic(op, read(a), read(b), read(c)), dtype);
}

/// The low 64 bits of the power.
uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) power *= base;
  }
  return power;
}

/// The ops whose result depends on the operands' values, not just on their low bits. In 128 bits
/// none overflows, and the caller wraps the result.
__int128 integer_arithmetic(Op op, __int128 a, __int128 b, int width) {
  const bool shifts_all_out = b < 0 || b >= width;
  switch (op) {
    case Op::Abs: return a < 0 ? -a : a;
    case Op::Sign: return a > 0 ? 1 : a < 0 ? -1 : 0;
    case Op::Div: return b == 0 ? -1 : a / b;
    case Op::Rem: return b == 0 ? a : a % b;
    case Op::Pow: return b < 0 && a != 1 && a != -1 ? 0 : wrapping_power(a, b);
    case Op::Minimum: return std::min(a, b);
    case Op::Maximum: return std::max(a, b);
    case Op::Shl: return shifts_all_out ? 0 : static_cast<uint64_t>(a) << static_cast<int>(b);
    case Op::Shr: return a >> (shifts_all_out ? width : static_cast<int>(b));
    default: return compare(op, a, b) ? 1 : 0;
  }
}

uint64_t apply_to_integers(Op op, DType dtype, uint64_t a, uint64_t b, uint64_t c) {
  const auto value = [&](uint64_t bits) -> __int128 {
    if (is_signed(dtype)) return sign_extend(bits, dtype);
    return bits;
  };
  switch (op) {
    case Op::Neg: return -a;
    case Op::Not: return dtype == DType::Bool ? a ^ 1 : ~a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Fma: return a * b + c;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    default: return integer_arithmetic(op, value(a), value(b), 8 * size_of(dtype));
  }
}

}  // namespace

uint64_t apply(Op op, DType dtype, uint64_t a, uint64_t b, uint64_t c) {
  if (dtype == DType::F64) return apply_to_floats<double>(op, dtype, a, b, c);
  if (is_float(dtype)) return apply_to_floats<float>(op, dtype, a, b, c);
  return apply_to_integers(op, dtype, a, b, c) & bit_mask(dtype);
}

bool is_nan(uint64_t bits, DType dtype) {
  return is_float(dtype) && std::isnan(number_of(bits, dtype));
}

uint64_t sort_key(uint64_t bits, DType dtype) {
  const uint64_t middle = sign_bit(dtype);
  if (!is_float(dtype)) return is_signed(dtype) ? bits ^ middle : bits;
  if (is_nan(bits, dtype)) return UINT64_MAX;
  const uint64_t magnitude = bits & ~middle;
  return (bits & middle) != 0 ? middle - magnitude : middle + magnitude;
}

}  // namespace detc::interpreter
