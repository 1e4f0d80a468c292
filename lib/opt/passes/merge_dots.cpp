#include "opt/passes/merge_dots.h"

#include <algorithm>
#include <map>

#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "opt/passes/weights/joins.h"
#include "opt/rewrite/dead_code.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/sizes.h"
#include "opt/rewrite/weights.h"
#include "support/text.h"

namespace detc {
namespace {

/// A dot with this many results keeps a large device busy alone, and is not merged. Merging decides
/// which weights a bundle stores, and all of its targets share those. So this is one rule for all
/// of them, and follows no target's description. It was sized as two waves of an H100's largest
/// tiles.
constexpr int64_t kResultsOfLargeDot = 4'325'376;
/// Slices start at multiples of this, so that their readers keep whole vectors.
constexpr int64_t kColumnMultiple = 8;

/// A vector with an element per column, if `v` is a weight that repeats it in every row.
std::optional<Value> column_constant(Value v, int64_t columns) {
  if (v.op() == Op::Reshape) v = v[0];
  if (v.op() == Op::Broadcast) {
    const Dims& axes = v.get<AxesAttributes>().axes;
    const auto first =
        std::ranges::find_if(v[0].shape(), [](const Size& size) { return size != 1; });
    if (first == v[0].shape().end() || !std::ranges::is_sorted(axes)) return std::nullopt;
    const Dims inner = axis_range(axes[first - v[0].shape().begin()], v.rank());
    if (product(pick(v.shape(), inner)) != columns) return std::nullopt;
    v = v[0];
  }
  if (v.type().elements() != columns || !narrow_weight(v)) return std::nullopt;
  return reshape(v, {columns});
}

/// Of the constants under a weight.
int64_t stored_bytes(Value weight) {
  int64_t bytes = weight.op() == Op::Constant ? weight.type().bytes().fixed() : 0;
  for (const Value operand : weight.operands()) bytes += stored_bytes(operand);
  return bytes;
}

/// An operand of an elementwise step. One member is set.
struct StepOperand {
  std::optional<size_t> step;
  std::optional<uint64_t> splat;
  std::optional<Value> columns;
  DType dtype;
};

struct Step {
  Value value;
  std::vector<StepOperand> operands;
  /// With those of the reshapes of its value.
  std::vector<std::string> names;
};

/// A dot that could merge, and its epilogue: all that is computed from it and constants alone.
struct Candidate {
  /// For each of its right operands.
  std::vector<Weight> weights;
  /// The first is the dot.
  std::vector<Step> steps;
  /// The values that other nodes or outputs read.
  std::vector<NodeId> exits;

  Value dot() const { return steps[0].value; }
  int64_t columns() const { return dot().shape()[2].fixed(); }
};

using Siblings = std::vector<const Candidate*>;

/// Finds the siblings in a graph that has no dead nodes.
class Survey {
 public:
  explicit Survey(const Graph& graph) : nodes_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) copy(node);
    for (NodeId result : graph.results) nodes_[result].is_output = true;
    for (NodeId id = 0; id < NodeId(nodes_.size()); ++id) place(value(id));
    for (NodeId id = 0; id < NodeId(nodes_.size()); ++id) {
      if (is_exit(id)) candidates_[nodes_[id].candidate].exits.push_back(id);
    }
  }

  /// Ordered by their first dot.
  std::map<NodeId, Siblings> siblings() const {
    std::map<std::string, Siblings> by_signature;
    for (const Candidate& candidate : candidates_) {
      if (slices_freely(candidate)) by_signature[signature(candidate)].push_back(&candidate);
    }
    std::map<NodeId, Siblings> groups;
    for (const auto& [text, group] : by_signature) {
      if (group.size() > 1) groups[group[0]->dot().id()] = group;
    }
    return groups;
  }

 private:
  struct Facts {
    std::vector<NodeId> readers;
    bool is_output = false;
    /// The epilogue that it is in, or -1, and its step there.
    int64_t candidate = -1;
    size_t step = 0;
  };

  Value value(NodeId id) { return {&builder_, id}; }

  void copy(const Node& node) {
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (NodeId operand : node.operands) operands.push_back(value(operand));
    builder_.set_names(node.names);
    const Value added = builder_.add(node.op, node.type, operands, node.attributes);
    for (NodeId operand : node.operands) nodes_[operand].readers.push_back(added.id());
  }

  void place(Value v) {
    if (is_product(v.op())) return consider_dot(v);
    if (v.op() != Op::Reshape && !is_elementwise(v.op())) return;
    int64_t owner = -1;
    for (NodeId operand : v.node().operands) owner = std::max(owner, nodes_[operand].candidate);
    if (owner < 0) return;
    std::vector<Step>& steps = candidates_[owner].steps;
    if (v.op() == Op::Reshape) {
      std::vector<std::string>& names = steps[nodes_[v[0].id()].step].names;
      names.insert(names.end(), v.node().names.begin(), v.node().names.end());
      return enter(v, owner, nodes_[v[0].id()].step);
    }
    Step step{v, {}, v.node().names};
    for (Value operand : v.operands()) {
      const std::optional<StepOperand> known = step_operand(operand, owner);
      if (!known) return;
      step.operands.push_back(*known);
    }
    enter(v, owner, steps.size());
    steps.push_back(std::move(step));
  }

  void enter(Value v, int64_t candidate, size_t step) {
    nodes_[v.id()].candidate = candidate;
    nodes_[v.id()].step = step;
  }

  void consider_dot(Value v) {
    const Size results = v.type().elements();
    if (results == 0 || typical(results) >= kResultsOfLargeDot ||
        !divides(kColumnMultiple, v.shape()[2])) {
      return;
    }
    std::vector<Weight> weights;
    for (size_t i = 0; i < v.node().operands.size(); ++i) {
      if (is_left_operand(v.op(), i)) continue;
      std::optional<Weight> weight = find_weight(v[i]);
      if (!weight || !can_join(*weight)) return;
      weights.push_back(*std::move(weight));
    }
    if (!(weights[0].narrow() || weights[0].has_codes()) || !is_read_once(v[1])) return;
    enter(v, std::ssize(candidates_), 0);
    candidates_.push_back({std::move(weights), {{v, {}, v.node().names}}});
  }

  /// Whether the merged weight would replace this one, rather than be a second copy of it. Slices
  /// of one constant count as weights of their own.
  bool is_read_once(Value weight) const {
    for (;; weight = std::ranges::max(weight.operands(), {}, stored_bytes)) {
      const Facts& facts = nodes_[weight.id()];
      if (facts.readers.size() > 1 || facts.is_output) return false;
      if (weight.op() == Op::Constant || weight.op() == Op::Slice) return true;
    }
  }

  std::optional<StepOperand> step_operand(Value v, int64_t owner) const {
    StepOperand operand{.dtype = v.dtype()};
    if (nodes_[v.id()].candidate == owner) {
      operand.step = nodes_[v.id()].step;
    } else if (const std::optional<uint64_t> bits = splat_bits(v)) {
      operand.splat = bits;
    } else {
      operand.columns = column_constant(v, candidates_[owner].columns());
      if (!operand.columns) return std::nullopt;
    }
    return operand;
  }

  bool is_exit(NodeId id) const {
    const Facts& facts = nodes_[id];
    const auto outside = [&](NodeId other) { return nodes_[other].candidate != facts.candidate; };
    return facts.candidate >= 0 && (facts.is_output || std::ranges::any_of(facts.readers, outside));
  }

  /// Whether the epilogue ends in one value that is stored in any case. An output would need a
  /// copy, and elementwise readers would no longer join the dot's kernel.
  bool slices_freely(const Candidate& candidate) const {
    if (candidate.exits.size() != 1) return false;
    const Facts& exit = nodes_[candidate.exits[0]];
    return !exit.is_output && !std::ranges::all_of(exit.readers, [&](NodeId reader) {
      return is_elementwise(builder_.node(reader).op);
    });
  }

  /// Equal for candidates that can merge.
  static std::string signature(const Candidate& candidate) {
    const Value dot = candidate.dot();
    Attributes attributes = dot.node().attributes;
    if (auto* bytes = std::get_if<ByteDotAttributes>(&attributes)) bytes->most = 0;
    std::string text = cat(dot.op(), attributes);
    for (size_t i = 0; i < dot.node().operands.size(); ++i) {
      if (is_left_operand(dot.op(), i)) text += cat(' ', dot[i].id());
    }
    for (size_t i = 0; i < candidate.weights.size(); ++i)
      text += form_of(candidate.weights[i], i == 0);
    for (const Step& step : candidate.steps) {
      text += cat(';', step.value.op(), ' ', step.value.dtype());
      for (const StepOperand& operand : step.operands) {
        text += cat(' ', operand.dtype, operand.step ? cat('%', *operand.step) : "",
                    operand.splat ? cat('=', *operand.splat) : "");
      }
    }
    return text;
  }

  Builder builder_;
  std::vector<Facts> nodes_;
  std::vector<Candidate> candidates_;
};

/// A constant that has `part` of each sibling, side by side.
template <class Part>
Value joined_constant(Builder& builder, const Siblings& siblings, const Part& part) {
  std::vector<Value> parts;
  parts.reserve(siblings.size());
  for (const Candidate* sibling : siblings) parts.push_back(part(*sibling));
  return builder.constant(Contents()(concat(parts, parts[0].rank() - 1)));
}

/// Step `number` of all siblings at once, given the merged steps before it.
Value merged_step(const Siblings& siblings, size_t number, const std::vector<Value>& earlier) {
  Builder& builder = earlier[0].builder();
  const Shape& shape = earlier[0].shape();
  const Step& step = siblings[0]->steps[number];
  std::vector<Value> operands;
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const StepOperand& operand = step.operands[i];
    const auto columns = [&](const Candidate& sibling) {
      return sibling.steps[number].operands[i].columns.value_or(Value());
    };
    operands.push_back(operand.step ? earlier[*operand.step]
                       : operand.splat
                           ? builder.splat({operand.dtype, shape}, *operand.splat)
                           : broadcast(joined_constant(builder, siblings, columns), shape, {2}));
  }
  return builder.add(step.value.op(), {step.value.dtype(), shape}, operands);
}

Value merged_product(Value first, const Siblings& siblings) {
  Shape shape = with_entry(first.shape(), 2, 0);
  Attributes attributes = first.node().attributes;
  Dims columns;
  for (const Candidate* each : siblings) {
    shape[2] += columns.emplace_back(each->columns());
    if (auto* bytes = std::get_if<ByteDotAttributes>(&attributes)) {
      bytes->most = std::max(bytes->most, each->dot().get<ByteDotAttributes>().most);
    }
  }
  std::vector<Value> operands = first.operands();
  for (size_t i = 0, number = 0; i < operands.size(); ++i) {
    if (is_left_operand(first.op(), i)) continue;
    std::vector<const Weight*> parts;
    for (const Candidate* each : siblings) parts.push_back(&each->weights[number]);
    operands[i] =
        side_by_side(first.builder(), parts, columns, with_entry(operands[i].shape(), 2, shape[2]));
    ++number;
  }
  return first.builder().add(first.op(), {first.dtype(), shape}, operands, attributes);
}

/// The value that ends the siblings' merged epilogue. `first` is the first one's product.
Value merged(Value first, const Siblings& siblings) {
  Builder& builder = first.builder();
  std::vector<Value> steps;
  for (size_t number = 0; number < siblings[0]->steps.size(); ++number) {
    builder.set_names({});
    steps.push_back(number == 0 ? merged_product(first, siblings)
                                : merged_step(siblings, number, steps));
    for (const Candidate* each : siblings)
      builder.add_names(steps.back(), each->steps[number].names);
  }
  return steps.back();
}

}  // namespace

Graph merge_dots(const Graph& source) {
  if (std::ranges::count_if(source.nodes, is_product, &Node::op) < 2) return source;
  const Graph graph = eliminate_dead_code(source);
  Survey survey(graph);  // NOLINT(misc-const-correctness): its values add to its builder.
  const std::map<NodeId, Siblings> groups = survey.siblings();
  std::map<NodeId, Value> slices;
  NodeId next = 0;
  return rewrite(graph, [&](Value v) -> std::optional<Value> {
    const NodeId id = next++;
    if (const auto group = groups.find(id); group != groups.end()) {
      const Value all = merged(v, group->second);
      int64_t start = 0;
      for (const Candidate* sibling : group->second) {
        const Node& exit = graph.nodes[sibling->exits[0]];
        v.builder().set_names(exit.names);
        const Value own = slice_axis(all, 2, start, start + sibling->columns());
        slices[sibling->exits[0]] = reshape(own, exit.type.shape);
        start += sibling->columns();
      }
    }
    const auto slice = slices.find(id);
    return slice != slices.end() ? std::optional(slice->second) : std::nullopt;
  });
}

}  // namespace detc
