#include "opt/passes/split_reductions.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "opt/rewrite/rewrite.h"

namespace detc {
namespace {

/// A term that changes no bit. A chain starts from its first term, which only -0 leaves alone.
uint64_t neutral_bits(Combine combine, Order order, DType dtype) {
  if (order == Order::Chain && combine == Combine::Add && is_float(dtype)) {
    return uint64_t{1} << (8 * size_of(dtype) - 1);
  }
  return identity_bits(combine, dtype);
}

/// Pads `axis` to a whole number of parts of `size`, and makes it two axes.
Value cut_axis(Value x, int64_t axis, int64_t size, uint64_t padding) {
  Shape shape = x.shape();
  shape[axis] = ceil_div(shape[axis], size);
  x = pad_axis(x, axis, shape[axis] * size, padding);
  shape.insert(shape.begin() + axis + 1, size);
  return reshape(x, shape);
}

/// Likewise, but at the sizes at which one part holds the whole axis, that part has no padding.
Value cut_axis_tightly(Value x, int64_t axis, int64_t size, uint64_t padding) {
  const Size length = x.shape()[axis];
  const Value parts = cut_axis(x, axis, size, padding);
  return divides(size, length) ? parts : slice_axis(parts, axis + 1, 0, min(length, size));
}

/// The most terms that one kernel reduces, in the middle axis of `x`.
int64_t longest_row(Value x, Order order) {
  return order == Order::Chain ? kChainRun : x.shape()[2] == 1 ? kMaxRowLength : kLaneBlock;
}

/// As `reduce_middle`, with the blocks' states between the steps.
Value moments_of_middle(Value x) {
  const Size outer = x.shape()[0], inner = x.shape()[2];
  const auto step = [&](const std::vector<Value>& terms, Shape shape, int64_t axis,
                        const MomentCounts& counts) {
    return x.builder().add(Op::Reduce, {x.dtype(), std::move(shape)}, terms,
                           ReduceAttributes{{axis}, Combine::Moments, Order::Lanes, counts});
  };
  const Size total = x.shape()[1];
  int64_t unit = 1;
  std::vector<Value> terms = {x};
  for (; terms[0].shape()[1].high() > longest_row(x, Order::Lanes); unit *= kLaneBlock) {
    for (Value& operand : terms) operand = cut_axis(operand, 1, kLaneBlock, 0);
    const Size blocks = terms[0].shape()[kBlockAxis];
    const Value states = step(terms, {2, outer, blocks, inner}, 2, {total, unit, true});
    // The number of blocks again, as `MomentCounts` gives it.
    const Shape next = {outer, ceil_div(total, unit * kLaneBlock), inner};
    terms = {reshape(slice_axis(states, 0, 1, 2), next),
             reshape(slice_axis(states, 0, 0, 1), next)};
  }
  return step(terms, {outer, inner}, 1, {total, unit});
}

/// Reduces the middle axis of `x`, in as many steps as it takes.
Value reduce_middle(Value x, Combine combine, Order order) {
  const int64_t part = order == Order::Chain ? kChainRun : kLaneBlock;
  while (x.shape()[1].high() > longest_row(x, order)) {
    x = reduce(cut_axis_tightly(x, 1, part, neutral_bits(combine, order, x.dtype())), {2}, combine,
               order);
  }
  return reduce(x, {1}, combine, order);
}

std::optional<Value> split_reduce(Value v) {
  const auto& [axes, combine, order, counts] = v.get<ReduceAttributes>();
  const Value x = v[0];
  const Size length = product(pick(x.shape(), axes));
  if (length == 0) return v.builder().splat(v.type(), identity_bits(combine, v.dtype()));
  if (length.high() <= kChainRun) return std::nullopt;

  // As [outer, terms, inner], where the inner axes are those after the last reduced one.
  const size_t outer_axes = axes.back() + 1 - axes.size();
  const Size outer = product(std::span(v.shape()).first(outer_axes));
  const Size inner = product(std::span(v.shape()).subspan(outer_axes));
  Dims perm;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis == axes.back()) perm.insert(perm.end(), axes.begin(), axes.end());
    if (std::ranges::count(axes, axis) == 0) perm.push_back(axis);
  }
  const Value grouped = reshape(transpose(x, perm), {outer, length, inner});
  const Value result = combine == Combine::Moments ? moments_of_middle(grouped)
                                                   : reduce_middle(grouped, combine, order);
  if (result[0] == grouped) return std::nullopt;
  return reshape(result, v.shape());
}

// Each part adds its own +0, and zeros pad the last. Both can only change the sign of a zero,
// which the whole dot's final +0 hides.
std::optional<Value> split_dot(Value v) {
  const Size depth = v[0].shape()[2];
  if (depth == 0) return v.builder().splat(v.type(), 0);
  if (depth.high() <= kMaxDotDepth) return std::nullopt;
  const Size batch = v.shape()[0], m = v.shape()[1], n = v.shape()[2];
  const Value columns = cut_axis_tightly(v[0], 2, kMaxDotDepth, 0);
  const Size parts = columns.shape()[2], part = columns.shape()[3];
  const Value a = reshape(transpose(columns, {0, 2, 1, 3}), {batch * parts, m, part});
  const Value b = reshape(cut_axis_tightly(v[1], 1, kMaxDotDepth, 0), {batch * parts, part, n});
  const Value partial = reshape(dot(a, b, v.get<DotAttributes>().profile), {batch, parts, m * n});
  const Value sum = reshape(reduce_middle(partial, Combine::Add, Order::Chain), v.shape());
  // A kernel's chain starts from -0, so with no parts the final +0 is still to come.
  return depth.low() > 0 ? sum : elementwise(Op::Add, {sum, v.builder().splat(v.type(), 0)});
}

}  // namespace

Graph split_reductions(const Graph& graph) {
  return rewrite(graph, [](Value v) -> std::optional<Value> {
    if (v.type().elements() == 0) return std::nullopt;
    if (v.op() == Op::Reduce) return split_reduce(v);
    if (v.op() == Op::Dot) return split_dot(v);
    return std::nullopt;
  });
}

}  // namespace detc
