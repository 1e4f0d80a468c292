#include "opt/rewrite/weights.h"

#include "frontend/folding/lazy_values.h"

namespace detc {
namespace {

constexpr int kMaxViews = 8;

bool widens(Value v) { return v.op() == Op::Convert && size_of(v[0].dtype()) < size_of(v.dtype()); }

std::optional<Value> narrow_weight(Value v, int views) {
  if (v.op() == Op::Constant) return v;
  const bool rearranges = v.op() == Op::Reshape || v.op() == Op::Transpose || v.op() == Op::Slice ||
                          v.op() == Op::Reverse;
  if (views == kMaxViews || !(rearranges || widens(v)) || !v.type().is_fixed()) return std::nullopt;
  if (v.op() == Op::Slice && !v.get<SliceAttributes>().start.is_fixed()) return std::nullopt;
  const std::optional<Value> source = narrow_weight(v[0], views + 1);
  if (!source) return std::nullopt;
  // Two widenings are not always one: `i8` to `u16` to `u32`.
  if (widens(v)) return source->dtype() == v[0].dtype() ? source : std::nullopt;
  if (*source == v[0]) return v;
  return v.builder().add(v.op(), {source->dtype(), v.shape()}, {*source}, v.node().attributes);
}

}  // namespace

std::optional<Value> narrow_weight(Value v) { return narrow_weight(v, 0); }

Tensor Contents::operator()(Value v) {
  if (v.op() == Op::Slice) {
    if (!sliced_.contains(v[0].id())) sliced_.emplace(v[0].id(), (*this)(v[0]));
    return evaluate_lazily(v.node(), {sliced_.at(v[0].id())});
  }
  std::vector<Tensor> operands;
  for (Value operand : v.operands()) operands.push_back((*this)(operand));
  return evaluate_lazily(v.node(), operands);
}

}  // namespace detc
