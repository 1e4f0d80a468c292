#include "frontend/ops/quantized/weight_path.h"

#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"

namespace detc {
namespace {

/// Keeps the search linear in the size of the graph.
constexpr size_t kMostSteps = 64;

/// The axes with this stride, from the innermost. All but the last have the size 1.
Dims axes_with_stride(const Shape& shape, const Size& wanted) {
  Dims axes;
  Size stride = 1;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (stride == wanted) axes.push_back(axis);
    stride = stride * shape[axis];
  }
  return axes;
}

bool is_in_blocks(const Size& size) {
  return size.is_fixed() && size.fixed() % kActivationBlock == 0;
}

std::optional<int64_t> axis_before_reshape(const Shape& from, const Shape& to, int64_t axis) {
  const Size stride = product(pick(to, axis_range(axis + 1, std::ssize(to))));
  const Dims candidates = axes_with_stride(from, stride);
  if (candidates.empty()) return std::nullopt;
  int64_t place = std::ssize(candidates) - 1;
  if (to[axis] == 1) place = std::min(place, place_of(axes_with_stride(to, stride), axis));
  const Size& size = from[candidates[place]];
  if (size != to[axis] && !(is_in_blocks(size) && is_in_blocks(to[axis]))) return std::nullopt;
  return candidates[place];
}

/// The axis of the node's first operand, of type `from`, that becomes its `axis`.
std::optional<int64_t> axis_before(const Node& node, const ValueType& from, int64_t axis) {
  const auto only_if = [](bool holds, int64_t found) {
    return holds ? std::optional(found) : std::nullopt;
  };
  const auto is_whole = [&](int64_t found) {
    return found < from.rank() && from.shape[found] == node.type.shape[axis];
  };
  switch (node.op) {
    case Op::Convert: return only_if(is_float(from.dtype), axis);
    case Op::Reshape: return axis_before_reshape(from.shape, node.type.shape, axis);
    case Op::Transpose: return node.get<AxesAttributes>().axes[axis];
    case Op::Slice: return only_if(node.get<SliceAttributes>().step[axis] == 1, axis);
    case Op::Broadcast: {
      const int64_t found = place_of(node.get<AxesAttributes>().axes, axis);
      return only_if(is_whole(found), found);
    }
    case Op::Gather: {
      const int64_t found = place_of(node.get<Indexing>().follows, axis);
      return only_if(is_whole(found) && !has_axis(node.get<Indexing>().index_axes, axis), found);
    }
    default: return std::nullopt;
  }
}

/// The operands that a compile at some size of the ranges would have in the node's place.
std::vector<NodeId> stand_ins(const Graph& graph, const Node& node) {
  const auto is_given = [&](const Size& size) { return graph.control.found_in(size).empty(); };
  const auto may_equal = [&](const Size& a, const Size& b) {
    return is_given(a - b) && maybe(same_size(a, b));
  };
  const auto may_vanish_for = [&](NodeId operand) {
    const Shape& shape = graph.nodes[operand].type.shape;
    switch (node.op) {
      case Op::Concat: return std::ranges::equal(shape, node.type.shape, may_equal);
      case Op::Pad:
        return std::ranges::equal(shape, node.type.shape, may_equal) &&
               all_equal_to(node.get<PadAttributes>().interior, 0) &&
               std::ranges::all_of(node.get<PadAttributes>().low,
                                   [&](const Size& low) { return may_equal(low, 0); });
      case Op::Reverse:
        return std::ranges::all_of(node.get<AxesAttributes>().axes,
                                   [&](int64_t axis) { return may_equal(shape[axis], 1); });
      case Op::Joined: return is_given(graph.control[node.get<ExitAttributes>().region].condition);
      default: return false;
    }
  };
  std::vector<NodeId> operands;
  std::ranges::copy_if(node.operands, std::back_inserter(operands), may_vanish_for);
  return operands;
}

}  // namespace

std::vector<NodeId> find_origins(const Graph& graph) {
  std::vector<NodeId> origins(graph.nodes.size());
  std::iota(origins.begin(), origins.end(), 0);
  for (NodeId id = 0; id < std::ssize(origins); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op != Op::Final || origins[node.operands[1]] != node.operands[0]) continue;
    const NodeId carried = node.operands[0], first = graph.nodes[carried].operands[0];
    if (graph.nodes[first].type == node.type) origins[id] = origins[carried] = origins[first];
  }
  // An inner loop is settled before the one around it.
  for (NodeId& origin : origins) origin = origins[origin];
  return origins;
}

std::optional<WeightPath> find_weight_path(const Graph& graph, const std::vector<NodeId>& origins,
                                           NodeId operand, int64_t axis) {
  WeightPath path{{{origins[operand], axis}}};
  bool regroups = false;
  while (graph.nodes[path.steps.back().node].op != Op::Constant) {
    const auto [id, own] = path.steps.back();
    const Node& node = graph.nodes[id];
    if (node.operands.empty() || path.steps.size() > kMostSteps) return std::nullopt;
    const ValueType& from = graph.nodes[node.operands[0]].type;
    const std::optional<int64_t> before = axis_before(node, from, own);
    if (!before) return std::nullopt;
    if (from.shape[*before] != node.type.shape[own]) {
      if (node.op == Op::Slice && regroups) return std::nullopt;
      if (node.op == Op::Slice) path.skipped += node.get<SliceAttributes>().start[own];
      regroups |= node.op == Op::Reshape;
    }
    path.gathers |= node.op == Op::Gather;
    path.steps.push_back({origins[node.operands[0]], *before});
  }
  std::ranges::reverse(path.steps);
  return path;
}

std::vector<PartialPath> find_partial_paths(const Graph& graph, const std::vector<NodeId>& origins,
                                            NodeId operand, int64_t axis) {
  struct Place {
    NodeId node;
    int64_t axis;
    std::optional<NodeId> obstacle;
  };
  std::vector<Place> places = {{origins[operand], axis, {}}};
  std::vector<PartialPath> paths;
  for (size_t i = 0; i < places.size() && i <= kMostSteps; ++i) {
    const auto [id, own, obstacle] = places[i];
    const Node& node = graph.nodes[id];
    if (node.op == Op::Constant && obstacle) paths.push_back({{id, own}, *obstacle});
    if (node.operands.empty()) continue;
    if (const auto before = axis_before(node, graph.nodes[node.operands[0]].type, own))
      places.push_back({origins[node.operands[0]], *before, obstacle});
    for (const NodeId other : stand_ins(graph, node)) places.push_back({origins[other], own, id});
  }
  return paths;
}

Value follow(const Graph& graph, const WeightPath& path, const std::vector<Value>& values,
             Value part) {
  for (size_t i = 1; i < path.steps.size(); ++i) {
    const auto [id, axis] = path.steps[i];
    const Node& node = graph.nodes[id];
    const int64_t before = path.steps[i - 1].axis;
    const Size &from = graph.nodes[node.operands[0]].type.shape[before],
               &to = node.type.shape[axis];
    Size size = part.shape()[before];
    if (node.op == Op::Reshape && from != to) size = to.fixed() / (from.fixed() / size.fixed());
    const Shape shape = with_entry(node.type.shape, axis, size);
    const bool only_sizes = node.op == Op::Reshape || node.op == Op::Slice;
    if (node.op == Op::Convert || (only_sizes && shape == part.shape())) continue;

    Attributes attributes = node.attributes;
    if (auto* slice = std::get_if<SliceAttributes>(&attributes)) slice->start[axis] = 0;
    std::vector<Value> operands = {part};
    for (size_t j = 1; j < node.operands.size(); ++j) operands.push_back(values[node.operands[j]]);
    part = part.builder().add(node.op, {part.dtype(), shape}, operands, std::move(attributes));
  }
  return part;
}

}  // namespace detc
