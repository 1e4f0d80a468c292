#include "frontend/onnx/sizes/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/scalar.h"

namespace detc::onnx {
namespace {

/// No sum or product of sizes that a run can have comes near this power of two.
constexpr int kWidest = 59;
/// Of a product that rounds. Each adds a term to the formula of its whole part.
constexpr int kMostBinades = 16;

constexpr int64_t power_of_two(int exponent) { return int64_t{1} << exponent; }

bool is_power_of_two(const Size& size) {
  return size.is_fixed() && std::has_single_bit(static_cast<uint64_t>(size.fixed()));
}

/// The bits of a float's significand.
int digits_of(DType dtype) {
  return dtype == DType::F64 ? 53 : dtype == DType::F32 ? 24 : dtype == DType::F16 ? 11 : 8;
}

/// The reciprocal of this is a normal number.
int64_t largest_denominator(DType dtype) { return power_of_two(dtype == DType::F16 ? 14 : 40); }

struct Ratio {
  Size over;
  Size under = 1;
};

Ratio ratio_of_constant(uint64_t bits, DType dtype) {
  if (!is_float(dtype)) {
    if (!is_signed(dtype) && bits > INT64_MAX) throw NoFormula();
    return {index_of(bits, dtype)};
  }
  double over = number_of(bits, dtype);
  if (!(std::abs(over) < 0x1p53)) throw NoFormula();
  int64_t under = 1;
  while (over != std::floor(over)) {
    if (under == largest_denominator(dtype)) throw NoFormula();
    over *= 2;
    under *= 2;
  }
  return {static_cast<int64_t>(over), under};
}

/// A zero gets no bits, since its sign is not known.
Number real(DType dtype, const Size& over, const Size& under) {
  if (!over.is_fixed() || over == 0 || std::abs(over.fixed()) > power_of_two(53) ||
      !is_power_of_two(under)) {
    return {dtype, {}, over, under};
  }
  return {dtype,
          bits_of(static_cast<double>(over.fixed()) / static_cast<double>(under.fixed()), dtype)};
}

class Arithmetic {
 public:
  explicit Arithmetic(const Grant& grant) : grant_(grant) {}

  /// The ratio, rounded to `dtype`. An integer must not wrap.
  Number number(DType dtype, const Ratio& ratio) const {
    const auto& [over, under] = ratio;
    if (is_float(dtype)) {
      if (const std::optional<Size> whole = exact_quotient(over, under))
        return real(dtype, *whole, 1);
      const int64_t common = std::gcd(fixed_factor(over), fixed_factor(under));
      return real(dtype, over / common, under / common);
    }
    if (over.is_fixed()) return {dtype, convert_bits(over.fixed(), DType::I64, dtype)};
    if (dtype == DType::Bool) return {dtype, {}, min(max(over, -over), 1)};
    need(over.constant_term() > -power_of_two(kWidest) &&
         over.constant_term() < power_of_two(kWidest));
    if (dtype != DType::I64) need(over >= index_of(lowest_integer(dtype), dtype));
    if (size_of(dtype) < 8) need(over <= index_of(highest_integer(dtype), dtype));
    return {dtype, {}, over};
  }

  Number apply(Op op, DType dtype, std::span<const Number> operands) const {
    const Number& x = operands[0];
    if (op == Op::Select && x.bits) return operands[*x.bits != 0 ? 1 : 2];
    if (op == Op::Floor) return number(dtype, {whole(x, false)});
    if (op == Op::Ceil) return number(dtype, {whole(x, true)});
    if (op == Op::Trunc || (op == Op::Convert && is_float(x.dtype) && is_integer(dtype))) {
      if (!x.bits && surely(x.over >= 0)) return number(dtype, {whole(x, false)});
      return number(dtype, {max(whole(x, false), 0) + min(whole(x, true), 0)});
    }
    std::vector<Ratio> values;
    values.reserve(operands.size());
    for (const Number& operand : operands) values.push_back(exact(operand));
    if (op == Op::Convert)
      return number(dtype, dtype == DType::Bool ? Ratio{values[0].over} : values[0]);
    if (op == Op::Div && is_float(dtype)) {
      const Size sign = sign_of_divisor(values[1].over);
      return number(dtype, {sign * values[0].over * values[1].under,
                            sign * values[0].under * values[1].over});
    }
    if (op == Op::Mul || op == Op::Fma) {
      const Ratio product = {values[0].over * values[1].over, values[0].under * values[1].under};
      if (op == Op::Mul) return number(dtype, product);
      values = {product, values[2]};
      op = Op::Add;
    }
    // What is left works on the numerators of one denominator, which is a power of two.
    int64_t under = 1;
    for (const Ratio& value : values) under = std::max(under, value.under.fixed());
    Shape overs;
    for (const Ratio& value : values) overs.push_back(value.over * (under / value.under.fixed()));
    if (op == Op::Select) overs[0] = values[0].over;
    const bool keeps_unit = !is_comparison(op) && op != Op::Sign;
    return number(dtype, {combined(op, x.dtype, overs), keeps_unit ? under : 1});
  }

 private:
  static void need(bool holds) {
    if (!holds) throw NoFormula();
  }
  void need(const Condition& condition) const { need(grant_(condition)); }
  void need_at_most(const Size& size, int64_t magnitude) const {
    need(size <= magnitude);
    need(size >= -magnitude);
  }

  /// The number's value, if no rounding made it.
  Ratio exact(const Number& x) const {
    if (x.bits) return ratio_of_constant(*x.bits, x.dtype);
    if (is_float(x.dtype)) {
      need(is_power_of_two(x.under) && x.under.fixed() <= largest_denominator(x.dtype));
      need_at_most(x.over, power_of_two(digits_of(x.dtype)));
    }
    return {x.over, x.under};
  }

  /// The whole number at or above a float, or at or below it.
  Size whole(const Number& x, bool above) const {
    if (x.bits || x.under == 1) {
      const auto [over, under] = exact(x);
      return above ? ceil_div(over, under) : over / under;
    }
    need(x.under <= largest_denominator(x.dtype));
    const int digits = digits_of(x.dtype);
    Size slack;
    if (is_power_of_two(x.under) && surely(x.over >= 0)) {
      // The quotient rounds to a whole number that lies within half of its last place.
      const int places = std::countr_zero(static_cast<uint64_t>(x.under.fixed()));
      const int end = std::min({digits - 1 + places, digits + kMostBinades, kWidest});
      need(x.over <= power_of_two(end));
      for (int exponent = digits; exponent < end; ++exponent) {
        slack += (x.over >= power_of_two(exponent)).indicator() *
                 power_of_two(std::max(exponent - digits - 1, 0));
      }
    } else {
      // Rounding then moves it by less than 1 / under.
      need_at_most(x.over, power_of_two(digits) - 1);
    }
    return above ? -((slack - x.over) / x.under) : (x.over + slack) / x.under;
  }

  Size sign_of_divisor(const Size& divisor) const {
    const int64_t sign = divisor.high() < 0 ? -1 : 1;
    need(divisor * sign >= 1);
    return sign;
  }

  Size quotient(const Size& a, const Size& b) const {
    const Size sign = sign_of_divisor(b);
    return sign * truncated_quotient(a, sign * b);
  }

  Size combined(Op op, DType of_first, const Shape& operands) const {
    const Size &a = operands[0], &b = operands.back();
    if (op == Op::Not || op == Op::And || op == Op::Or || op == Op::Xor) {
      need(of_first == DType::Bool);
    }
    switch (op) {
      case Op::Neg: return -a;
      case Op::Abs: return max(a, -a);
      case Op::Sign: return clamp(a, -1, 1);
      case Op::Not: return 1 - a;
      case Op::Add: return a + b;
      case Op::Sub: return a - b;
      case Op::Div: return quotient(a, b);
      case Op::Rem: return a - quotient(a, b) * b;
      case Op::And:
      case Op::Minimum: return min(a, b);
      case Op::Or:
      case Op::Maximum: return max(a, b);
      case Op::Eq: return same_size(a, b).indicator();
      case Op::Xor:
      case Op::Ne: return 1 - same_size(a, b).indicator();
      case Op::Lt: return (a < b).indicator();
      case Op::Le: return (a <= b).indicator();
      case Op::Gt: return (a > b).indicator();
      case Op::Ge: return (a >= b).indicator();
      case Op::Select: return b + a * (operands[1] - b);
      default: throw NoFormula();
    }
  }

  const Grant& grant_;
};

}  // namespace

Number number_of_size(const Size& size, DType dtype, const Grant& grant) {
  if (size.is_fixed()) return {dtype, convert_bits(size.fixed(), DType::I64, dtype)};
  return Arithmetic(grant).number(dtype, {size});
}

Size size_of_number(const Number& number) {
  return number.bits ? index_of(*number.bits, number.dtype) : number.over;
}

Number apply(Op op, DType dtype, std::span<const Number> operands, const Grant& grant) {
  if (!std::ranges::all_of(operands, [](const Number& x) { return x.bits.has_value(); })) {
    return Arithmetic(grant).apply(op, dtype, operands);
  }
  std::vector<Tensor> scalars;
  scalars.reserve(operands.size());
  for (const Number& x : operands)
    scalars.emplace_back(TensorType{x.dtype, {}}).set_bits(0, *x.bits);
  const Node node{op, {dtype, {}}, std::vector<NodeId>(operands.size())};
  return {dtype, evaluate_node(node, scalars).bits(0)};
}

}  // namespace detc::onnx
