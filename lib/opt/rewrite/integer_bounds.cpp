#include "opt/rewrite/integer_bounds.h"

#include <algorithm>
#include <span>

#include "frontend/ir/checks.h"
#include "tensor/element.h"

namespace detc {
namespace {

/// Larger constants are not read.
constexpr int64_t kMostElementsRead = 1 << 16;
constexpr int64_t kUnbounded = INT64_MAX;

ValueRange hull(const ValueRange& a, const ValueRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

ValueRange places_below(int64_t size) { return {0, static_cast<long double>(size)}; }

ValueRange bounds_of_constant(const Tensor& tensor) {
  const auto& [dtype, shape] = tensor.type();
  const int64_t count = product(shape);
  if (count == 0 || count > kMostElementsRead) return range_of(dtype);
  ValueRange bounds{range_of(dtype).high, range_of(dtype).low};
  for (int64_t i = 0; i < count; ++i) {
    const long double value = value_at(tensor, i);
    bounds = hull(bounds, {value, value + 1});
  }
  return bounds;
}

/// The operands whose elements a node passes on unchanged.
std::span<const NodeId> sources_of(const Node& node) {
  const std::span<const NodeId> operands = node.operands;
  switch (node.op) {
    case Op::Concat:
    case Op::Pad:
    case Op::Minimum:
    case Op::Maximum: return operands;
    case Op::Select: return operands.subspan(1);
    case Op::DynamicUpdateSlice: return operands.first(2);
    default: return operands.first(is_view(node.op) ? 1 : 0);
  }
}

/// As if nothing wrapped.
ValueRange exact_bounds(const Graph& graph, const Node& node,
                        const std::vector<ValueRange>& known) {
  const auto operand = [&](size_t i) { return known[node.operands[i]]; };
  const auto operand_type = [&](size_t i) { return graph.nodes[node.operands[i]].type; };
  const ValueRange any = range_of(node.type.dtype);
  switch (node.op) {
    case Op::Input: {
      const auto check = check_of(graph.inputs[node.get<InputAttributes>().index]);
      return check ? ValueRange{check->low, check->high} : any;
    }
    case Op::Constant: return bounds_of_constant(node.get<Tensor>());
    case Op::Iota: return places_below(node.type.shape[node.get<AxisAttributes>().axis]);
    case Op::ArgMin:
    case Op::ArgMax: return places_below(operand_type(0).shape[node.get<AxisAttributes>().axis]);
    case Op::ArgSort:
    case Op::TopK: return places_below(operand_type(0).shape.back());
    case Op::Convert: return is_float(operand_type(0).dtype) ? any : operand(0);
    case Op::Add: return {operand(0).low + operand(1).low, operand(0).high - 1 + operand(1).high};
    case Op::Sub: return {operand(0).low - (operand(1).high - 1), operand(0).high - operand(1).low};
    case Op::Minimum:
      return {std::min(operand(0).low, operand(1).low), std::min(operand(0).high, operand(1).high)};
    case Op::Maximum:
      return {std::max(operand(0).low, operand(1).low), std::max(operand(0).high, operand(1).high)};
    default: break;
  }
  const std::span<const NodeId> sources = sources_of(node);
  if (sources.empty()) return any;
  ValueRange bounds = known[sources[0]];
  for (const NodeId source : sources) bounds = hull(bounds, known[source]);
  return bounds;
}

/// Walks from the nodes that take indices back to the inputs.
class ExtentFinder {
 public:
  explicit ExtentFinder(const Graph& graph)
      : graph_(graph),
        bounds_(find_integer_bounds(graph)),
        extents_(graph.nodes.size(), kUnbounded) {}

  std::vector<std::optional<int64_t>> find() && {
    std::vector<std::optional<int64_t>> found(graph_.inputs.size());
    const std::vector<bool> live = live_nodes(graph_);
    for (size_t id = graph_.nodes.size(); id-- > 0;) {
      if (!live[id]) continue;
      const Node& node = graph_.nodes[id];
      limit_indices(node);
      if (extents_[id] == kUnbounded) continue;
      if (node.op == Op::Input) found[node.get<InputAttributes>().index] = extents_[id];
      pass_back(node, extents_[id]);
    }
    return found;
  }

 private:
  void limit(NodeId id, long double extent) {
    if (extent < 1 || extent >= extents_[id] || !is_integer(graph_.nodes[id].type.dtype)) return;
    extents_[id] = static_cast<int64_t>(extent);
  }

  void limit_starts(const Node& node, size_t first, const Dims& limits) {
    for (size_t i = 0; i < limits.size(); ++i) limit(node.operands[first + i], limits[i] + 1);
  }

  void limit_indices(const Node& node) {
    if (node.op == Op::Gather) limit_starts(node, 1, node.get<Indexing>().limits);
    if (node.op == Op::Scatter)
      limit_starts(node, 2, node.get<ScatterAttributes>().indexing.limits);
    if (node.op == Op::Check) limit(node.operands[0], node.get<CheckSpec>().high);
    if (node.op != Op::DynamicUpdateSlice) return;
    Dims limits = node.type.shape;
    const Dims& update = graph_.nodes[node.operands[1]].type.shape;
    for (size_t axis = 0; axis < limits.size(); ++axis) limits[axis] -= update[axis];
    limit_starts(node, 2, limits);
  }

  void pass_back(const Node& node, int64_t extent) {
    for (const NodeId source : sources_of(node)) limit(source, extent);
    if (node.op == Op::Convert) limit(node.operands[0], extent);
    if (node.op != Op::Add) return;
    for (const int side : {0, 1}) {
      const ValueRange& offset = bounds_[node.operands[1 - side]];
      if (offset.low >= 0) limit(node.operands[side], extent - (offset.high - 1));
    }
  }

  const Graph& graph_;
  const std::vector<ValueRange> bounds_;
  std::vector<int64_t> extents_;
};

}  // namespace

std::vector<ValueRange> find_integer_bounds(const Graph& graph) {
  std::vector<ValueRange> known;
  known.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (is_float(node.type.dtype)) {
      known.emplace_back();
      continue;
    }
    const ValueRange any = range_of(node.type.dtype);
    const ValueRange exact = exact_bounds(graph, node, known);
    // Past 2^64 a bound is rounded, so one that reaches the dtype's end may have passed it.
    const bool wraps = exact.low < any.low || exact.high > any.high || exact.high >= 0x1p64L;
    known.push_back(wraps ? any : exact);
  }
  return known;
}

std::vector<std::optional<int64_t>> find_index_extents(const Graph& graph) {
  return ExtentFinder(graph).find();
}

}  // namespace detc
