#include "opt/rewrite/index_extents.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "frontend/ir/checks.h"
#include "opt/rewrite/integer_bounds.h"

namespace detc {
namespace {

/// Larger extents and operands are not followed, so no arithmetic on them overflows.
constexpr int64_t kLargest = int64_t{1} << 60;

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
  Size size;
  /// Whether larger values would leave the table. After a remainder, they do no harm.
  bool is_limit = true;
};

/// `size` with a dimension at this number.
Size with_dim_at(const Size& size, const std::string& name, int64_t number) {
  DimChoices dims{{{name, number}}, size.dims()};
  dims.ranges.erase(name);
  return Size::of(size.formula(), dims);
}

/// The least that an extent is in a run, as far as the ends of its found dimensions show, and at
/// least 1. It has only ranges, since inputs are drawn before the run.
Size before_run(Size extent, const ControlFlow& control) {
  // Each may double the formula.
  constexpr int kMostFoundDims = 4;
  if (control.found_in(extent).empty()) return extent;
  for (int round = 0; round < kMostFoundDims && extent.low() > -kLargest; ++round) {
    const std::vector<std::string> names = control.found_in(extent);
    if (names.empty()) return max(extent, 1);
    const std::string& name = names.front();
    const auto [low, high] = control.found.at(name).range;
    const Size first = with_dim_at(extent, name, low);
    const Size slope = with_dim_at(extent, name, low + 1) - first;
    const RegionId home = control.homes.at(name);
    const bool follows_turn = home != kTopLevel && control[home].turn == name &&
                              extent == first + slope * control.size_of(name);
    extent = min(first, follows_turn ? first + slope * (control[home].count - 1)
                                     : with_dim_at(extent, name, high));
  }
  return std::max<int64_t>(extent.low(), 1);
}

/// Walks from the nodes that take indices back to the inputs.
class ExtentFinder {
 public:
  explicit ExtentFinder(const Graph& graph)
      : graph_(graph),
        bounds_(find_integer_bounds(graph)),
        size_bounds_(find_size_bounds(graph, bounds_)),
        origins_(find_origins(graph)),
        masks_(find_masks(graph)),
        extents_(graph.nodes.size()) {}

  std::vector<std::optional<Size>> find() && {
    const std::vector<bool> live = live_nodes(graph_);
    walk_back(live);
    if (reach_next_states()) walk_back(live);
    std::vector<std::optional<Size>> found(graph_.inputs.size());
    for (size_t id = 0; id < graph_.nodes.size(); ++id) {
      const Node& node = graph_.nodes[id];
      if (node.op != Op::Input || !is_integer(node.type.dtype) || !extents_[id]) continue;
      found[node.get<InputAttributes>().index] = before_run(extents_[id]->size, graph_.control);
    }
    return found;
  }

 private:
  void walk_back(const std::vector<bool>& live) {
    for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
      if (!live[id]) continue;
      const Node& node = graph_.nodes[id];
      if (node.op == Op::Final) next_states_[node.operands[0]] = node.operands[1];
      limit_indices(node);
      if (node.op == Op::Eq) reach_one_hot(node);
      const std::optional<Extent> extent = extents_[id];
      if (!extent) continue;
      node.op == Op::Carried ? reach_first_state(id, *extent) : pass_back(node, *extent);
    }
  }

  /// What a turn adds to a state, if that is all that it does to it.
  std::optional<NodeId> increment_of(NodeId carried) const {
    const Node& next = graph_.nodes[next_states_.at(carried)];
    if (next.op != Op::Add || !is_integer(next.type.dtype)) return std::nullopt;
    if (next.operands[0] == carried) return next.operands[1];
    return next.operands[1] == carried ? std::optional(next.operands[0]) : std::nullopt;
  }

  /// A position that moves on in each turn must leave room for all of them.
  void reach_first_state(NodeId carried, Extent extent) {
    const Node& node = graph_.nodes[carried];
    const Size& count = graph_.control[node.region].count;
    const std::optional<NodeId> increment = increment_of(carried);
    if (increment && extent.is_limit && bounds_[*increment].low >= 0) {
      const std::optional<Size>& most = size_bounds_[*increment].most;
      const bool is_small = most && most->high() <= kLargest / std::max<int64_t>(count.high(), 1);
      extent.size = is_small ? max(extent.size - *most * max(count - 1, 0), 1) : 1;
    }
    reach(node.operands[0], extent);
  }

  /// What a turn makes of a state is an index in the next one. Gives whether there is any such.
  bool reach_next_states() {
    bool any = false;
    for (const auto& [carried, next] : next_states_) {
      if (!extents_[carried] || increment_of(carried)) continue;
      reach(next, Extent(*extents_[carried]));
      any = true;
    }
    return any;
  }

  /// The least limit holds. Without one, the largest extent does.
  void reach(NodeId id, const Extent& extent) {
    if (extent.size.high() < 1 || extent.size.high() > kLargest) return;
    if (graph_.nodes[id].type.dtype == DType::Bool) return;
    std::optional<Extent>& known = extents_[id];
    if (!known || (extent.is_limit && !known->is_limit)) {
      known = extent;
    } else if (extent.is_limit == known->is_limit) {
      known->size = extent.is_limit ? min(known->size, extent.size) : max(known->size, extent.size);
    }
  }

  void limit(NodeId id, const Size& size) { reach(id, {size}); }

  bool is_mask(NodeId id) const { return origins_[id].one() && masks_[origins_[id].first]; }

  /// For arithmetic that is done on masks as often as on indices.
  void reach_unless_mask(NodeId id, const Extent& extent) {
    if (!is_mask(id)) reach(id, extent);
  }

  /// The one value of an integer node, if it has only one.
  std::optional<Size> only_value(NodeId id) const {
    const auto& [least, most] = size_bounds_[id];
    return least == most ? least : std::nullopt;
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
      const auto& [least, most] = size_bounds_[places];
      if (origins_[places].none() && least == Size(0) && most && most->high() > 1 &&
          most->high() < node.type.elements().high()) {
        reach_unless_mask(node.operands[side], {*most + 1, false});
      }
    }
  }

  void limit_starts(const Node& node, size_t first, const Shape& limits) {
    for (size_t i = 0; i < limits.size(); ++i) limit(node.operands[first + i], limits[i] + 1);
  }

  void limit_indices(const Node& node) {
    if (node.op == Op::Gather) limit_starts(node, 1, node.get<Indexing>().limits);
    if (node.op == Op::Scatter)
      limit_starts(node, 2, node.get<ScatterAttributes>().indexing.limits);
    if (node.op == Op::Check) {
      const std::optional<Size> most = allowed_by(node.get<CheckSpec>(), graph_).most;
      if (most) limit(node.operands[0], *most + 1);
    }
    if (node.op != Op::DynamicUpdateSlice) return;
    Shape limits = node.type.shape;
    const Shape& update = graph_.nodes[node.operands[1]].type.shape;
    for (size_t axis = 0; axis < limits.size(); ++axis) limits[axis] -= update[axis];
    limit_starts(node, 2, limits);
  }

  void pass_back(const Node& node, const Extent& extent) {
    for (const NodeId source : is_exit(node.op) ? std::span(node.operands) : sources_of(node)) {
      reach(source, extent);
    }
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
  void pass_to_operand(Op op, NodeId x, NodeId other, const Extent& extent) {
    const auto& [size, is_limit] = extent;
    if (op == Op::Add && bounds_[other].low >= 0) {
      if (const std::optional<Size>& most = size_bounds_[other].most) {
        reach(x, {size - *most, is_limit});
      }
      return;
    }
    if (op == Op::Mul && is_masking(other, x)) return reach_unless_mask(x, extent);
    const std::optional<Size> value = only_value(other);
    if (!value) return;
    if (op == Op::Add) reach_unless_mask(x, {size - *value, is_limit});
    if (op == Op::Sub) reach_unless_mask(x, {size + *value, is_limit});
    if (value->high() < 1 || value->low() < 0) return;
    if (op == Op::Mul) reach_unless_mask(x, {ceil_div(size, *value), is_limit});
    if (op == Op::Div && size.high() <= kLargest / value->high()) {
      reach_unless_mask(x, {size * *value, is_limit});
    }
    if (op == Op::Rem) reach_unless_mask(x, {*value, false});
  }

  const Graph& graph_;
  const std::vector<ValueRange> bounds_;
  const std::vector<SizeBounds> size_bounds_;
  const std::vector<Origins> origins_;
  const std::vector<bool> masks_;
  std::vector<std::optional<Extent>> extents_;
  /// By their Carried nodes.
  std::map<NodeId, NodeId> next_states_;
};

}  // namespace

std::vector<std::optional<Size>> find_index_extents(const Graph& graph) {
  return ExtentFinder(graph).find();
}

}  // namespace detc
