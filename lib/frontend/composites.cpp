#include "frontend/composites.h"

#include <algorithm>
#include <cfloat>

#include "frontend/ir/axes.h"

namespace detc {
namespace {

Value operator+(Value a, Value b) { return elementwise(Op::Add, {a, b}); }
Value operator-(Value a, Value b) { return elementwise(Op::Sub, {a, b}); }
Value operator*(Value a, Value b) { return elementwise(Op::Mul, {a, b}); }
Value operator/(Value a, Value b) { return elementwise(Op::Div, {a, b}); }
Value fma(Value a, Value b, Value c) { return elementwise(Op::Fma, {a, b, c}); }

Value like(Value x, double number) { return x.builder().filled(x.type(), number); }

Value minus_maximum(Value x, int64_t axis) {
  return x - spread(reduce(x, {axis}, Combine::Max), x.shape(), {axis});
}

/// x / sqrt(mean(x^2) + epsilon) along the last axis, with one division per row.
Value over_root_mean_square(Value x, double epsilon) {
  const Dims last = {x.rank() - 1};
  const Value mean_square = mean(x * x, last);
  const Value root = elementwise(Op::Sqrt, {mean_square + like(mean_square, epsilon)});
  return x * spread(like(root, 1) / root, x.shape(), last);
}

/// x, with the lowest finite number for -inf, so that a factor of zero gives -0 and not NaN.
Value above_minus_infinity(Value x) {
  const Value lowest = like(x, x.dtype() == DType::F64 ? -DBL_MAX : -FLT_MAX);
  return elementwise(Op::Select, {elementwise(Op::Lt, {x, lowest}), lowest, x});
}

/// x / (1 + exp(exponent)).
Value gated(Value x, Value exponent) {
  const Value power = elementwise(Op::Exp, {exponent});
  const Value divisor = like(x, 1) + power;
  return above_minus_infinity(x) / divisor;
}

}  // namespace

Value spread(Value reduced, const Dims& shape, const Dims& axes) {
  return broadcast(reduced, shape, other_axes(std::ssize(shape), axes));
}

Value mean(Value x, const Dims& axes) {
  const Value sum = reduce(widened(x), axes, Combine::Add);
  return convert(sum / like(sum, static_cast<double>(product(pick(x.shape(), axes)))), x.dtype());
}

Value variance(Value x, const Dims& axes, double correction) {
  const Value squares = reduce(widened(x), axes, Combine::Moments);
  const double divisor = static_cast<double>(product(pick(x.shape(), axes))) - correction;
  return convert(squares / like(squares, std::max(divisor, 0.0)), x.dtype());
}

Value standard_deviation(Value x, const Dims& axes, double correction) {
  return convert(elementwise(Op::Sqrt, {variance(widened(x), axes, correction)}), x.dtype());
}

Value softmax(Value x, int64_t axis) {
  const Value weights = elementwise(Op::Exp, {minus_maximum(widened(x), axis)});
  const Value sum = reduce(weights, {axis}, Combine::Add);
  return convert(weights * spread(like(sum, 1) / sum, x.shape(), {axis}), x.dtype());
}

Value log_softmax(Value x, int64_t axis) {
  const Value shifted = minus_maximum(widened(x), axis);
  const Value sum = reduce(elementwise(Op::Exp, {shifted}), {axis}, Combine::Add);
  return convert(shifted - spread(elementwise(Op::Log, {sum}), x.shape(), {axis}), x.dtype());
}

Value layer_norm(Value x, Value scale, Value bias, double epsilon) {
  const Dims last = {x.rank() - 1};
  const Value wide = widened(x);
  const Value normal =
      over_root_mean_square(wide - spread(mean(wide, last), x.shape(), last), epsilon);
  const Value wide_scale = widened(scale);
  return convert(fma(normal, wide_scale, widened(bias)), x.dtype());
}

Value rms_norm(Value x, Value scale, double epsilon) {
  const Value normal = over_root_mean_square(widened(x), epsilon);
  return convert(normal * widened(scale), x.dtype());
}

Value relu(Value x) { return elementwise(Op::Maximum, {x, like(x, 0)}); }

Value silu(Value x) {
  const Value wide = widened(x);
  return convert(gated(wide, elementwise(Op::Neg, {wide})), x.dtype());
}

Value gelu(Value x) {
  const Value wide = widened(x);
  const Value erf = elementwise(Op::Erf, {wide * like(wide, 0.7071067811865476)});
  const Value half = like(wide, 0.5);
  const Value share = fma(erf, half, half);
  return convert(above_minus_infinity(wide) * share, x.dtype());
}

Value gelu_tanh(Value x) {
  // (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which does not cancel for negative u.
  const Value wide = widened(x);
  const Value cubic = like(wide, -0.07135481627260025);
  const Value linear = like(wide, -1.5957691216057308);
  return convert(gated(wide, wide * fma(wide * wide, cubic, linear)), x.dtype());
}

}  // namespace detc
