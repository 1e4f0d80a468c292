#include "backend/emit/arithmetic.h"

#include "backend/emit/elementary.h"
#include "support/error.h"

namespace detc {
namespace {

Reg sign(Reg x) {
  const Reg one = constant(x.dtype(), 1);
  return select(x > 0, one, select(x < 0, -one, x));
}

Reg integer_division(Op op, Reg a, Reg b) {
  const Reg one = constant(a.dtype(), 1);
  const Reg by_zero = b == 0;
  const Reg by_minus_one = is_signed(a.dtype()) ? b == -1 : constant(DType::Bool, false);
  const Reg divisor = select(by_zero | by_minus_one, one, b);
  if (op == Op::Rem) return select(by_zero, a, a % divisor);
  return select(by_zero, -one, select(by_minus_one, -a, a / divisor));
}

Reg shift(Op op, Reg x, Reg count) {
  const int bits = 8 * size_of(x.dtype());
  const Reg inside = as_unsigned(count) < bits;
  if (op == Op::Shr && is_signed(x.dtype())) {
    return x >> select(inside, count, constant(x.dtype(), bits - 1));
  }
  // Given the count itself, NVPTX drops the test and shifts by its low 32 bits.
  const Reg bounded = count & (bits - 1);
  return select(inside, op == Op::Shl ? x << bounded : x >> bounded, constant(x.dtype(), 0));
}

Reg integer_power(Reg base, Reg exponent) {
  const DType dtype = base.dtype();
  const int width = std::max(base.width(), exponent.width());
  const Reg negative = exponent < 0;
  const Variable result(splat(constant(dtype, 1), width));
  const Variable square(base);
  // Of the negative powers only those of 1 and -1 survive, and they depend on the parity alone.
  const Variable remaining(as_unsigned(select(negative, exponent & 1, exponent)));
  while_loop(
      [&] { return any(remaining.get() != 0); },
      [&] {
        result.set(select((remaining.get() & 1) != 0, result.get() * square.get(), result.get()));
        square.set(square.get() * square.get());
        remaining.set(remaining.get() >> 1);
      });
  return select(negative & (abs(base) != 1), constant(dtype, 0), result.get());
}

/// LLVM turns bit operations on a float into `abs` or `neg`, which may change a NaN's payload.
Reg exact_bitcast(Reg x, DType dtype) {
  if (current_target().features().signs_keep_nans || is_float(x.dtype()) == is_float(dtype))
    return bitcast(x, dtype);
  return bitcast(opaque(as_unsigned(x)), dtype);
}

Reg elementary(Op op, Reg a, Reg b) {
  if (!b.defined()) return emit_elementary(op, a, b);
  const int width = std::max(a.width(), b.width());
  return emit_elementary(op, splat(a, width), splat(b, width));
}

}  // namespace

Reg canonical(Reg x) {
  const DType dtype = x.dtype();
  if (!is_float(dtype)) return x;
  const Reg bits = as_unsigned(x);
  const Reg is_nan = is_half(dtype) ? (bits & 0x7FFF) > identity_bits(Combine::Min, dtype) : x != x;
  // LLVM takes one NaN for as good as another, and would drop the choice after a square root.
  const Reg nan = opaque(constant_bits(bits.dtype(), canonical_nan(dtype)));
  return bitcast(select(is_nan, nan, bits), dtype);
}

Reg emit_elementwise(Op op, DType dtype, const std::vector<Reg>& operands) {
  const Reg a = operands[0];
  const Reg b = operands.size() > 1 ? operands[1] : Reg();
  if (is_elementary(op) && is_float(dtype)) return elementary(op, a, b);
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return abs(a);
    case Op::Sign: return sign(a);
    case Op::Floor: return floor(a);
    case Op::Ceil: return ceil(a);
    case Op::Round: return round_even(a);
    case Op::Trunc: return trunc(a);
    case Op::Sqrt: return sqrt(a);
    case Op::IsFinite: return abs(a) < __builtin_inf();
    case Op::Not: return ~a;
    case Op::Normal: return emit_normal(a);
    case Op::Pow: return integer_power(a, b);
    case Op::Rem: return integer_division(op, a, b);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return is_float(dtype) ? a / b : integer_division(op, a, b);
    case Op::Minimum: return minimum(a, b);
    case Op::Maximum: return maximum(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Shl:
    case Op::Shr: return shift(op, a, b);
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    case Op::Ge: return a >= b;
    case Op::Fma: return fma(a, b, operands[2]);
    case Op::Select: return select(a, b, operands[2]);
    case Op::Convert: return a.dtype() == dtype ? canonical(a) : convert(a, dtype);
    case Op::Bitcast: return exact_bitcast(a, dtype);
    default: DETC_UNREACHABLE();
  }
}

}  // namespace detc
