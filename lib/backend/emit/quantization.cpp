#include "backend/emit/quantization.h"

#include <cmath>

#include "frontend/ir/scalar.h"

namespace detc {
namespace {

bool applies(const Expr& expr, Op op) { return expr.kind == Expr::Kind::Apply && expr.op == op; }

Reg quantized(Reg x, int zero, DType dtype) {
  // Adding this rounds to even, and leaves the integer in the low bits of the sum.
  constexpr int kRounder = 3 << 22;
  const int values = 1 << (8 * size_of(dtype)), lowest = is_signed(dtype) ? -values / 2 : 0;
  const Reg low = constant(DType::F32, lowest - zero);
  const Reg high = constant(DType::F32, lowest + values - 1 - zero);
  if (is_signed(dtype)) x = select(x == x, x, constant(DType::F32, -zero));
  x = select(x > low, x, low);
  x = select(x < high, x, high);
  const int odd = zero & 1;  // It would turn the ties.
  return convert(bitcast(x + (kRounder + zero - odd), DType::I32) + odd, dtype);
}

}  // namespace

std::optional<Reg> emit_quantization(Elements& at, const Expr& expr) {
  // Other machines saturate as they convert.
  if (current_target().architecture != Architecture::X86 || expr.op != Op::Convert ||
      !is_integer(expr.dtype) || size_of(expr.dtype) > 2) {
    return std::nullopt;
  }
  const Kernel& kernel = at.frame().kernel();
  const Expr* whole = &kernel[expr.operands[0]];
  if (whole->dtype != DType::F32) return std::nullopt;
  double zero = 0;
  if (applies(*whole, Op::Add)) {
    const int side = kernel[whole->operands[0]].kind == Expr::Kind::Constant ? 0 : 1;
    const Expr& shift = kernel[whole->operands[side]];
    if (shift.kind != Expr::Kind::Constant) return std::nullopt;
    zero = number_of(shift.bits, DType::F32);
    whole = &kernel[whole->operands[1 - side]];
  }
  if (!applies(*whole, Op::Round) || zero != std::trunc(zero) || std::abs(zero) > UINT16_MAX) {
    return std::nullopt;
  }
  return quantized(at[whole->operands[0]], int(zero), expr.dtype);
}

}  // namespace detc
