#include "opt/rewrite/integer_bounds.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <span>

#include "frontend/ir/checks.h"
#include "tensor/element.h"

namespace detc {
namespace {

/// Larger constants are not read.
constexpr int64_t kMostElementsRead = 1 << 16;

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

/// The places of the first and the last input that a node depends on.
struct Origins {
  int64_t first = INT64_MAX;
  int64_t last = -1;

  bool none() const { return last < 0; }
  bool one() const { return first == last; }
};

std::vector<Origins> find_origins(const Graph& graph) {
  std::vector<Origins> origins;
  origins.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    Origins own;
    if (node.op == Op::Input) own.first = own.last = node.get<InputAttributes>().index;
    for (const NodeId operand : node.operands) {
      own = {std::min(own.first, origins[operand].first),
             std::max(own.last, origins[operand].last)};
    }
    origins.push_back(own);
  }
  return origins;
}

/// For each input, whether it seems to be a mask: it is named so, or is summed into positions.
std::vector<bool> find_masks(const Graph& graph) {
  std::vector<bool> masks;
  masks.reserve(graph.inputs.size());
  for (const InputSpec& input : graph.inputs) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    masks.push_back(!std::ranges::search(input.name, std::string_view("mask"), {}, lower).empty());
  }
  for (const Node& node : graph.nodes) {
    if (node.op != Op::Scan) continue;
    const Node* summed = &graph.nodes[node.operands[0]];
    while (summed->op == Op::Convert || is_view(summed->op))
      summed = &graph.nodes[summed->operands[0]];
    if (summed->op == Op::Input) masks[summed->get<InputAttributes>().index] = true;
  }
  return masks;
}

/// The values 0 to `size` - 1 of a node reach a whole table.
struct Extent {
  long double size = 0;
  /// Whether larger values would leave the table. After a remainder, they do no harm.
  bool is_limit = true;
};

/// Walks from the nodes that take indices back to the inputs.
class ExtentFinder {
 public:
  explicit ExtentFinder(const Graph& graph)
      : graph_(graph),
        bounds_(find_integer_bounds(graph)),
        origins_(find_origins(graph)),
        masks_(find_masks(graph)),
        extents_(graph.nodes.size()) {}

  std::vector<std::optional<int64_t>> find() && {
    std::vector<std::optional<int64_t>> found(graph_.inputs.size());
    const std::vector<bool> live = live_nodes(graph_);
    for (size_t id = graph_.nodes.size(); id-- > 0;) {
      if (!live[id]) continue;
      const Node& node = graph_.nodes[id];
      limit_indices(node);
      if (node.op == Op::Eq) reach_one_hot(node);
      const std::optional<Extent> extent = extents_[id];
      if (!extent) continue;
      if (node.op == Op::Input && is_integer(node.type.dtype)) {
        found[node.get<InputAttributes>().index] = static_cast<int64_t>(extent->size);
      }
      pass_back(node, *extent);
    }
    return found;
  }

 private:
  /// The least limit holds. Without one, the largest extent does.
  void reach(NodeId id, Extent extent) {
    if (extent.size < 1 || extent.size >= INT64_MAX) return;
    if (graph_.nodes[id].type.dtype == DType::Bool) return;
    std::optional<Extent>& known = extents_[id];
    if (!known || (extent.is_limit ? !known->is_limit || extent.size < known->size
                                   : !known->is_limit && extent.size > known->size)) {
      known = extent;
    }
  }

  void limit(NodeId id, long double size) { reach(id, {size}); }

  bool is_mask(NodeId id) const { return origins_[id].one() && masks_[origins_[id].first]; }

  /// For arithmetic that is done on masks as often as on indices.
  void reach_unless_mask(NodeId id, Extent extent) {
    if (!is_mask(id)) reach(id, extent);
  }

  /// The one value of an integer node, if it has only one.
  std::optional<long double> only_value(NodeId id) const {
    const auto [low, high] = bounds_[id];
    return high - low == 1 ? std::optional(low) : std::nullopt;
  }

  /// Whether a factor is the mask in `indices * mask`. Of two bare inputs, the later one is.
  bool is_masking(NodeId factor, NodeId other) const {
    if (is_mask(factor) || bounds_[factor] == ValueRange{0, 2}) return true;
    return origins_[factor].one() && origins_[other].one() &&
           origins_[factor].first > origins_[other].first &&
           bounds_[factor] == range_of(graph_.nodes[factor].type.dtype) &&
           bounds_[other] != ValueRange{0, 2};
  }

  /// A comparison with each of 0 to n - 1 picks one of n rows.
  void reach_one_hot(const Node& node) {
    for (const int side : {0, 1}) {
      const NodeId places = node.operands[1 - side];
      const auto [low, high] = bounds_[places];
      if (origins_[places].none() && low == 0 && high > 2 && high <= node.type.elements()) {
        reach_unless_mask(node.operands[side], {high, false});
      }
    }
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

  void pass_back(const Node& node, Extent extent) {
    for (const NodeId source : sources_of(node)) reach(source, extent);
    switch (node.op) {
      case Op::Convert:
      case Op::Floor:
      case Op::Ceil:
      case Op::Round:
      case Op::Trunc: return reach(node.operands[0], extent);
      default: break;
    }
    if (!is_integer(node.type.dtype) || node.operands.size() != 2) return;
    pass_to_operand(node.op, node.operands[0], node.operands[1], extent);
    if (node.op == Op::Add || node.op == Op::Mul) {
      pass_to_operand(node.op, node.operands[1], node.operands[0], extent);
    }
  }

  /// From `x op other` to `x`.
  void pass_to_operand(Op op, NodeId x, NodeId other, Extent extent) {
    const auto [size, is_limit] = extent;
    if (op == Op::Add && bounds_[other].low >= 0) {
      return reach(x, {size - (bounds_[other].high - 1), is_limit});
    }
    if (op == Op::Mul && is_masking(other, x)) return reach_unless_mask(x, extent);
    const std::optional<long double> value = only_value(other);
    if (!value) return;
    if (op == Op::Add) reach_unless_mask(x, {size - *value, is_limit});
    if (op == Op::Sub) reach_unless_mask(x, {size + *value, is_limit});
    if (*value < 1) return;
    if (op == Op::Mul) reach_unless_mask(x, {std::ceil(size / *value), is_limit});
    if (op == Op::Div) reach_unless_mask(x, {size * *value, is_limit});
    if (op == Op::Rem) reach_unless_mask(x, {*value, false});
  }

  const Graph& graph_;
  const std::vector<ValueRange> bounds_;
  const std::vector<Origins> origins_;
  const std::vector<bool> masks_;
  std::vector<std::optional<Extent>> extents_;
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
