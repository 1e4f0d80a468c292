#include "backend/emit/quantization.h"

#include <cmath>

#include "frontend/ir/scalar.h"

namespace detc {
namespace {

bool applies(const Expr& expr, Op op) { return expr.kind == Expr::Kind::Apply && expr.op == op; }

bool is_narrow_integer(DType dtype) { return is_integer(dtype) && size_of(dtype) <= 2; }

/// Whether it is one small whole number for all elements.
bool is_zero_point(const Kernel& kernel, const Expr& expr) {
  if (expr.kind == Expr::Kind::Constant) {
    const double number = number_of(expr.bits, DType::F32);
    return number == std::trunc(number) && std::abs(number) <= UINT16_MAX;
  }
  return applies(expr, Op::Convert) && expr.axes == 0 &&
         is_narrow_integer(kernel[expr.operands[0]].dtype);
}

/// `zero` is an `i32` scalar.
Reg quantized(Reg x, Reg zero, DType dtype) {
  // Adding this rounds to even, and leaves the integer in the low bits of the sum.
  constexpr int kRounder = 3 << 22;
  const int values = 1 << (8 * size_of(dtype)), lowest = is_signed(dtype) ? -values / 2 : 0;
  const Reg low = convert(lowest - zero, DType::F32), high = low + (values - 1);
  if (is_signed(dtype)) x = select(x == x, x, convert(-zero, DType::F32));
  x = select(x > low, x, low);
  x = select(x < high, x, high);
  const Reg odd = zero & 1;  // It would turn the ties.
  return convert(bitcast(x + convert(kRounder + zero - odd, DType::F32), DType::I32) + odd, dtype);
}

}  // namespace

std::optional<Reg> emit_quantization(Elements& at, const Expr& expr) {
  // Other machines saturate as they convert.
  if (current_target().architecture != Architecture::X86 || expr.op != Op::Convert ||
      !is_narrow_integer(expr.dtype)) {
    return std::nullopt;
  }
  const Kernel& kernel = at.frame().kernel();
  const Expr& given = kernel[expr.operands[0]];
  if (given.dtype != DType::F32) return std::nullopt;
  if (applies(given, Op::Round))
    return quantized(at[given.operands[0]], constant(DType::I32, 0), expr.dtype);
  if (!applies(given, Op::Add)) return std::nullopt;
  for (const int side : {0, 1}) {
    const Expr &whole = kernel[given.operands[side]], &zero = kernel[given.operands[1 - side]];
    if (!applies(whole, Op::Round) || !is_zero_point(kernel, zero)) continue;
    const Reg number = zero.kind == Expr::Kind::Constant
                           ? constant(DType::I32, int(number_of(zero.bits, DType::F32)))
                           : convert(at[zero.operands[0]], DType::I32);
    return quantized(at[whole.operands[0]], number, expr.dtype);
  }
  return std::nullopt;
}

}  // namespace detc
