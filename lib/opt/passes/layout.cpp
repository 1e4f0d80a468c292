#include "opt/passes/layout.h"

#include <unordered_set>

#include "frontend/ir/axes.h"
#include "opt/rewrite/convolutions.h"
#include "opt/rewrite/rewrite.h"

namespace detc {
namespace {

using Replacement = std::optional<Value>;

const Dims& axes_of(Value view) { return view.get<AxesAttributes>().axes; }

/// The axes of `v` that may be longer than 1, outermost in memory first.
Dims memory_order(Value v) {
  Dims order = v.op() == Op::Transpose ? inverse_of(axes_of(v)) : axis_range(0, v.rank());
  std::erase_if(order, [&](int64_t axis) { return v.shape()[axis] == 1; });
  return order;
}

/// `transpose`, merged into the view that `v` is.
Value rearranged(Value v, const Dims& perm) {
  if (v.op() == Op::Transpose) return transpose(v[0], pick(axes_of(v), perm));
  if (v.op() != Op::Broadcast) return transpose(v, perm);
  return broadcast(v[0], pick(v.shape(), perm), pick(inverse_of(perm), axes_of(v)));
}

/// The attributes of `v` for operands whose axis i is the old axis order[i].
Attributes rearranged_attributes(Value v, const Dims& order) {
  switch (v.op()) {
    case Op::Concat: return AxisAttributes{place_of(order, v.get<AxisAttributes>().axis)};
    case Op::Slice: {
      const auto& [start, step] = v.get<SliceAttributes>();
      return SliceAttributes{pick(start, order), pick(step, order)};
    }
    case Op::Pad: {
      const auto& [low, interior] = v.get<PadAttributes>();
      return PadAttributes{pick(low, order), pick(interior, order)};
    }
    default: return v.node().attributes;
  }
}

/// For an op that keeps its operands' axes, if they all lie in memory as `leader` does.
Replacement sink_past_axes(Value v, Value leader) {
  const Dims order = inverse_of(axes_of(leader));
  std::vector<Value> operands = v.operands();
  for (Value& operand : operands) {
    if (operand.rank() == 0) continue;  // A Pad's value.
    const Dims own = pick(inverse_of(order), memory_order(operand));
    if (operand.op() != Op::Broadcast && !std::ranges::is_sorted(own)) return std::nullopt;
    operand = rearranged(operand, order);
  }
  const Value moved = v.builder().add(v.op(), {v.dtype(), pick(v.shape(), order)}, operands,
                                      rearranged_attributes(v, order));
  return transpose(moved, axes_of(leader));
}

/// The order in memory of the axes of `shape`, if none of them joins axes of `x` that lie apart.
std::optional<Dims> reshaped_order(Value x, const Shape& shape) {
  const Shape old_strides = strides_of(x.shape()), strides = strides_of(shape);
  const Dims old_order = memory_order(x);
  Dims order;
  for (size_t first = 0, last = 0; first < old_order.size(); first = ++last) {
    const auto span = [&](size_t i) { return old_strides[old_order[i]] * x.shape()[old_order[i]]; };
    while (last + 1 < old_order.size() && span(last + 1) == old_strides[old_order[last]]) ++last;
    const Size& low = old_strides[old_order[last]];
    const Size high = span(first);
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] != 1 && divides(low, strides[axis]) &&
          divides(strides[axis] * shape[axis], high)) {
        order.push_back(axis);
      }
    }
    if (std::ranges::count(strides, low) == 0) return std::nullopt;
  }
  return joined(other_axes(std::ssize(shape), order), order);
}

Replacement sink_past_reshape(Value v) {
  if (v.type().elements() != v[0].type().elements()) return std::nullopt;
  if (const std::optional<Dims> order = reshaped_order(v[0], v.shape())) {
    return transpose(reshape(v[0][0], pick(v.shape(), *order)), inverse_of(*order));
  }
  // No order fits, as for a grouped convolution. The one chosen keeps neighbours together.
  const int64_t step = strides_of(v[0].shape())[memory_order(v[0]).back()].high();
  const Dims strides = strides_of(v.shape()).high();
  const int64_t inner =
      std::ranges::find_if(strides, [&](int64_t s) { return s <= step; }) - strides.begin();
  if (strides[inner] == 1) return std::nullopt;
  const Dims order = joined(other_axes(v.rank(), {inner}), {inner});
  return transpose(transpose(v, order), inverse_of(order));
}

/// `x` stands for the operand of `v`, and is a Transpose.
Replacement sink_past_reduce(Value v, Value x) {
  ReduceAttributes attributes = v.get<ReduceAttributes>();
  Dims terms = memory_order(x);
  std::erase_if(terms, [&](int64_t axis) { return !has_axis(attributes.axes, axis); });
  const bool order_shows = is_float(v.dtype()) && attributes.combine != Combine::Min &&
                           attributes.combine != Combine::Max;
  if (order_shows && !std::ranges::is_sorted(terms)) return std::nullopt;

  const Dims kept = drop_axes(axes_of(x), attributes.axes);
  attributes.axes = pick(axes_of(x), attributes.axes);
  std::ranges::sort(attributes.axes);
  const Dims left = other_axes(x.rank(), attributes.axes);
  Dims perm = kept;
  for (int64_t& axis : perm) axis = place_of(left, axis);
  return transpose(
      v.builder().add(Op::Reduce, {v.dtype(), pick(x[0].shape(), left)}, {x[0]}, attributes), perm);
}

/// A Window of a Transpose, as a Transpose of a Window.
Value sink_past_window(Value v) {
  const auto& [strides, dilation] = v.get<WindowAttributes>();
  const Dims order = inverse_of(axes_of(v[0]));
  const Shape sizes(v.shape().begin() + v[0].rank(), v.shape().end());
  Dims inner = axes_of(v[0]);
  for (int64_t& axis : inner) axis += v[0].rank();
  return transpose(window(v[0][0], pick(sizes, order), pick(strides, order), pick(dilation, order)),
                   joined(axes_of(v[0]), inner));
}

/// Applies an op of one tensor and splats before the views of that tensor, if they transpose it. An
/// exporter scales the keys after several such views, which no one order of axes describes.
Replacement hoist_above_views(Value v, size_t place) {
  constexpr size_t kMostViews = 6;
  std::vector<Value> operands = v.operands(), views;
  Value& source = operands[place];
  for (; source.op() == Op::Reshape || source.op() == Op::Transpose; source = source[0]) {
    if (views.size() == kMostViews) return std::nullopt;
    views.push_back(source);
  }
  if (std::ranges::count(views, Op::Transpose, &Value::op) == 0) return std::nullopt;
  for (Value& operand : operands) {
    if (&operand == &source) continue;
    const std::optional<uint64_t> bits = splat_bits(operand);
    if (!bits) return std::nullopt;
    operand = v.builder().splat({operand.dtype(), source.shape()}, *bits);
  }
  Value result = v.builder().add(v.op(), {v.dtype(), source.shape()}, operands);
  std::ranges::reverse(views);
  for (const Value view : views) {
    result =
        v.builder().add(view.op(), {v.dtype(), view.shape()}, {result}, view.node().attributes);
  }
  return result;
}

class Assigner {
 public:
  Replacement operator()(Value v) {
    const Replacement replacement = v.type().elements() == 0 ? std::nullopt : replace(v);
    const Value result = replacement.value_or(v);
    const auto inherits = [&](Value operand) { return below_dots_.contains(operand.id()); };
    if (is_product(v.op()) || std::ranges::any_of(v.operands(), inherits)) {
      below_dots_.insert(result.id());
    }
    return replacement;
  }

 private:
  /// Other transposes fuse as they are, and often into fewer kernels.
  bool sinks(Value v) const {
    return v.op() == Op::Transpose && below_dots_.contains(v.id()) &&
           !std::ranges::is_sorted(memory_order(v)) && v.type().elements() != 0;
  }

  Replacement replace(Value v) const {
    switch (v.op()) {
      case Op::Dot:
      case Op::ByteDot: return reform_convolution(v);
      case Op::Transpose:
        return v[0].op() == Op::Transpose ? Replacement(rearranged(v[0], axes_of(v)))
                                          : std::nullopt;
      case Op::Reshape: return sinks(v[0]) ? sink_past_reshape(v) : std::nullopt;
      case Op::Reduce:
        if (sinks(v[0])) return sink_past_reduce(v, v[0]);
        if (v[0].op() != Op::Window || !sinks(v[0][0])) return std::nullopt;
        return sink_past_reduce(v, sink_past_window(v[0]));
      case Op::Concat:
      case Op::Slice:
      case Op::Pad: break;
      default:
        if (!is_elementwise(v.op())) return std::nullopt;
        for (size_t i = 0; i < v.node().operands.size(); ++i) {
          if (!below_dots_.contains(v[i].id())) continue;
          if (const Replacement hoisted = hoist_above_views(v, i)) return hoisted;
        }
    }
    for (const Value operand : v.operands()) {
      if (sinks(operand)) return sink_past_axes(v, operand);
    }
    return std::nullopt;
  }

  std::unordered_set<NodeId> below_dots_;
};

}  // namespace

Graph assign_layouts(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_product, &Node::op)) return graph;
  return rewrite(graph, Assigner());
}

}  // namespace detc
