#include "opt/weights.h"

#include "frontend/interpreter.h"

namespace detc {
namespace {

constexpr int kMaxViews = 8;

bool widens(Value v) { return v.op() == Op::Convert && size_of(v[0].dtype()) < size_of(v.dtype()); }

std::optional<Value> narrow_weight(Value v, int views) {
  if (v.op() == Op::Constant) return v;
  const bool rearranges = v.op() == Op::Reshape || v.op() == Op::Transpose || v.op() == Op::Slice ||
                          v.op() == Op::Reverse;
  if (views == kMaxViews || !(rearranges || widens(v))) return std::nullopt;
  const std::optional<Value> source = narrow_weight(v[0], views + 1);
  if (!source) return std::nullopt;
  // Two widenings are not always one: `i8` to `u16` to `u32`.
  if (widens(v)) return source->dtype() == v[0].dtype() ? source : std::nullopt;
  return v.builder().add(v.op(), {source->dtype(), v.shape()}, {*source}, v.node().attributes);
}

}  // namespace

std::optional<Value> narrow_weight(Value v) { return narrow_weight(v, 0); }

Tensor contents(Value v) {
  std::vector<Tensor> operands;
  for (Value operand : v.operands()) operands.push_back(contents(operand));
  return evaluate_node(v.node(), operands);
}

}  // namespace detc
