#include <numbers>

#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

/// Past this, x² + 1 rounds to x², and below it x² does not overflow.
constexpr double kHuge = 0x1p28;
/// Past this, exp(-x) is lost beside exp(x).
constexpr double kLarge = 20;

Term tan(Term x) { return emit("sin", {x}) / emit("cos", {x}); }

/// The Taylor series, on an argument that is reduced to at most tan(π/8).
Term atan(Term x) {
  const Term a = abs(x);
  const Term far = gt(a, std::numbers::sqrt2 + 1);
  const Term middle = gt(a, std::numbers::sqrt2 - 1);
  const Term t =
      select(far, -1, select(middle, a - 1, a)) / select(far, a, select(middle, a + 1, 1));
  const Term square = t * t;
  const auto coefficient = [](int n) { return (n % 2 == 0 ? 1.0 : -1.0) / (2 * n + 1); };
  const int last = x.dtype() == DType::F64 ? 20 : 9;
  Term series = like(x, coefficient(last));
  for (int n = last - 1; n > 0; --n) series = fma(series, square, coefficient(n));
  const Term base = select(far, pi / 2, select(middle, like(x, pi / 4), 0));
  return (base + fma(t * square, series, t)) * sign(x);
}

Term asin(Term x) { return atan(x / sqrt((1 - x) * (1 + x))); }
Term acos(Term x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }

/// exp(a) / 2, which is finite for longer than exp(a).
Term half_exp(Term a) {
  const Term root = exp(a * 0.5);
  return root * 0.5 * root;
}

Term sinh(Term x) {
  const Term a = abs(x);
  const Term e = expm1(a);
  return select(gt(a, kLarge), half_exp(a), (e + e / (e + 1)) * 0.5) * sign(x);
}

Term cosh(Term x) {
  const Term a = abs(x);
  const Term e = exp(a);
  return select(gt(a, kLarge), half_exp(a), (e + 1 / e) * 0.5);
}

Term asinh(Term x) {
  const Term a = abs(x);
  const Term near = log1p(a + a * a / (1 + sqrt(fma(a, a, 1))));
  return select(gt(a, kHuge), log(a) + ln2, near) * sign(x);
}

Term acosh(Term x) {
  const Term t = x - 1;
  return select(gt(x, kHuge), log(x) + ln2, log1p(fma(sqrt(t), sqrt(x + 1), t)));
}

Term atanh(Term x) {
  const Term a = abs(x);
  return log1p((a + a) / (1 - a)) * 0.5 * sign(x);
}

OnnxOp widened_op(std::string_view name, Term (*function)(Term)) {
  return {name, 1, "",
          [function](const Site& site) { return cast(function(wide(site[0])), site[0].dtype()); }};
}

}  // namespace

std::vector<OnnxOp> trigonometric_ops() {
  return {widened_op("Tan", tan),     widened_op("Atan", atan),   widened_op("Asin", asin),
          widened_op("Acos", acos),   widened_op("Sinh", sinh),   widened_op("Cosh", cosh),
          widened_op("Asinh", asinh), widened_op("Acosh", acosh), widened_op("Atanh", atanh)};
}

}  // namespace detc::onnx
