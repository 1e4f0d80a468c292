#include "frontend/onnx/draft/patterns.h"

#include <algorithm>

#include "frontend/ir/scalar.h"

namespace detc::onnx {

bool is(Term x, std::initializer_list<std::string_view> ops) {
  return entry(x).op != nullptr && std::ranges::count(ops, entry(x).op->name) > 0;
}

Term before(Term x, std::initializer_list<std::string_view> ops) {
  for (size_t i = 0; i < kMostSteps && is(x, ops) && is_float(operand(x, 0).dtype()); ++i) {
    x = operand(x, 0);
  }
  return x;
}

Term unwidened(Term x) {
  for (size_t i = 0; i < kMostSteps && is(x, {"convert"}); ++i) {
    const DType from = operand(x, 0).dtype();
    if (!is_float(from) || size_of(from) >= size_of(x.dtype())) break;
    x = operand(x, 0);
  }
  return x;
}

std::optional<double> number(Term x) {
  const std::optional<Tensor> known = x.elements() == 1 ? x.draft().peek(x) : std::nullopt;
  return known ? std::optional(number_of(known->bits(0), x.dtype())) : std::nullopt;
}

std::optional<double> exponent_of(Term x) {
  return is(x, {"pow"}) && is_float(x.dtype()) ? number(operand(x, 1)) : std::nullopt;
}

double largest(DType dtype) { return number_of(identity_bits(Combine::Min, dtype) - 1, dtype); }

bool is_default_bound(Term x) {
  return is(x, {"select"}) && is_float(x.dtype()) && is(operand(x, 0), {"gt"}) &&
         entry(operand(x, 0)).name.empty() && number(operand(x, 1)) == largest(x.dtype());
}

bool is_guard(Term x) {
  if (!is(x, {"select"})) return false;
  const Term test = operand(x, 0);
  return entry(test).name.empty() &&
         is(is(test, {"reshape"}) ? operand(test, 0) : test, {"is_finite"});
}

Dims axes_of(Term reduction) {
  Dims axes = std::get<Dims>(entry(reduction).attributes.at("axes"));
  std::ranges::sort(axes);
  return axes;
}

Shape kept_shape(Term x, const Dims& axes) {
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

}  // namespace detc::onnx
