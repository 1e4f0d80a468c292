#include "frontend/ops/quantized/blocked_weights.h"

#include <map>

#include "frontend/ir/axes.h"
#include "frontend/ops/quantized/blocks.h"
#include "frontend/ops/quantized/weight_path.h"
#include "frontend/quantized/quantizer.h"
#include "support/error.h"
#include "support/text.h"

namespace detc {
namespace {

/// Scales and offsets may be in blocks themselves.
Blocks add_blocks(Builder& builder, const BlockedTensor& tensor) {
  const auto add = [&](const Tensor& part) {
    const BlockedTensor* inner = blocks_of(part);
    return inner != nullptr ? decoded(add_blocks(builder, *inner)) : builder.constant(part);
  };
  Blocks blocks{add(tensor.codes), add(tensor.scales), {}, tensor.block};
  if (tensor.offsets) blocks.shifts = add(*tensor.offsets);
  return blocks;
}

struct Weight {
  /// The constant, with `axis` moved to the end.
  BlockedTensor tensor;
  int64_t axis = 0;
};

struct WeightedDot {
  WeightPath path;
  /// The weight's place among the operands.
  size_t side = 1;
};

/// Which constants are in blocks, and which dots multiply along those.
class Choice {
 public:
  Choice(const Graph& graph, std::vector<std::string>& warnings)
      : origins(find_origins(graph)), graph_(graph), warnings_(warnings) {
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      const Node& node = graph.nodes[id];
      if (node.op == Op::Constant) {
        const BlockedTensor* blocks = blocks_of(node.get<Tensor>());
        if (blocks != nullptr) weights[id] = {*blocks, node.type.rank() - 1};
      }
      const bool has_work = graph.precision.quantize || !weights.empty();
      if (has_work && node.op == Op::Dot && node.type.dtype == DType::F32) choose_weight(id);
    }
    if (graph.precision.quantize && weights.empty() && unfit_.empty()) {
      warnings.push_back(
          cat("--quantize changes nothing: no dot has a constant float matrix of at least ",
              kQuantizedBlock, " elements along the axis that it sums"));
    }
  }

  std::vector<NodeId> origins;
  std::map<NodeId, Weight> weights;
  std::map<NodeId, WeightedDot> dots;

 private:
  void choose_weight(NodeId dot) {
    std::vector<WeightedDot> candidates;
    for (const size_t side : {1, 0}) {
      const NodeId operand = graph_.nodes[dot].operands[side];
      if (auto path = find_weight_path(graph_, origins, operand, side == 1 ? 1 : 2)) {
        candidates.push_back({std::move(*path), side});
      }
    }
    refuse_partial_paths(dot, 1);
    // Rows that are looked up are the activations, if the other operand is a weight too.
    if (candidates.size() == 2 && candidates[0].path.gathers && !candidates[1].path.gathers) {
      std::swap(candidates[0], candidates[1]);
    }
    for (const WeightedDot& candidate : candidates) {
      const auto [constant, axis] = candidate.path.constant();
      if (graph_.precision.quantize && !weights.contains(constant)) quantize(constant, axis);
      if (!weights.contains(constant) || weights.at(constant).axis != axis) continue;
      if (!graph_.precision.weights_only) dots[dot] = candidate;
      if (candidate.side == 1 && !candidate.path.gathers) return;
      break;
    }
    refuse_partial_paths(dot, 0);
  }

  /// A range must have the bits of a compile at each of its sizes.
  void refuse_partial_paths(NodeId dot, size_t side) const {
    const Node& node = graph_.nodes[dot];
    for (const auto& [constant, obstacle] :
         find_partial_paths(graph_, origins, node.operands[side], side == 1 ? 1 : 2)) {
      const auto weight = weights.find(constant.node);
      const bool matters =
          weight == weights.end()
              ? graph_.precision.quantize && is_candidate(constant.node, constant.axis)
              : weight->second.axis == constant.axis && !graph_.precision.weights_only;
      if (!matters) continue;
      const auto name = [&](NodeId id) { return quote(join(graph_.nodes[id].names)); };
      fail("the node ", name(dot), " would have a weight in blocks at only some sizes of the ",
           "ranges: those at which ", name(obstacle), " hands on ", name(constant.node),
           "\n  hint: list the sizes, as in --dim NAME=1,2, or multiply before that node");
    }
  }

  bool is_candidate(NodeId id, int64_t axis) const {
    const TensorType& type = graph_.nodes[id].get<Tensor>().type();
    const int64_t depth = type.shape[axis];
    const bool is_matrix = depth >= kQuantizedBlock && type.elements() > depth;
    return is_matrix && type.dtype != DType::F64 && !unfit_.contains(id);
  }

  void quantize(NodeId id, int64_t axis) {
    if (!is_candidate(id, axis)) return;
    const Node& node = graph_.nodes[id];
    const auto& tensor = node.get<Tensor>();
    const Quantization format = *graph_.precision.quantize;
    if (can_quantize(tensor, format)) {
      weights[id] = {quantized(tensor, axis, format), axis};
      return;
    }
    unfit_.insert(id);
    warnings_.push_back(cat(node.names.empty() ? "a weight" : "the weight " + quote(node.names[0]),
                            " stays in ", node.type.dtype, ": it has an element that is not ",
                            "finite, or too large for the f16 scales of ", format));
  }

  const Graph& graph_;
  std::vector<std::string>& warnings_;
  std::set<NodeId> unfit_;
};

class Copier {
 public:
  Copier(const Graph& graph, const Choice& choice) : graph_(graph), choice_(choice) {}

  /// The new nodes, and among them the place of each old one.
  std::pair<std::vector<Node>, std::vector<NodeId>> run() && {
    std::vector<NodeId> places;
    places.reserve(graph_.nodes.size());
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      builder_.set_names(graph_.nodes[id].names);
      builder_.set_region(graph_.nodes[id].region);
      values_.push_back(copy(id));
      places.push_back(values_.back().id());
    }
    return {std::move(builder_).finish().nodes, places};
  }

 private:
  Value copy(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (choice_.weights.contains(id)) {
      blocks_[id] = add_blocks(builder_, choice_.weights.at(id).tensor);
      return read(id);
    }
    if (choice_.dots.contains(id)) return block_dot_for(node, choice_.dots.at(id));
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const NodeId operand : node.operands) {
      operands.push_back(is_control(node.op) ? values_[operand] : read(operand));
    }
    return builder_.add(node.op, node.type, operands, node.attributes);
  }

  /// Each region decodes a weight for itself, so that no loop is handed one in floats.
  Value read(NodeId operand) {
    const NodeId id = choice_.origins[operand];
    if (!blocks_.contains(id)) return values_[operand];
    const auto [entry, is_new] = decoded_.try_emplace({id, builder_.region()});
    if (is_new) {
      entry->second = in_place(convert(decoded(blocks_.at(id)), graph_.nodes[id].type.dtype), id);
    }
    return entry->second;
  }

  /// Moves the last axis of a part of a weight back to where the constant has it.
  Value in_place(Value part, NodeId constant) const {
    const int64_t axis = choice_.weights.at(constant).axis;
    return transpose(part, inverse_of(joined(other_axes(part.rank(), {axis}), {axis})));
  }

  Value block_dot_for(const Node& node, const WeightedDot& dot) {
    const auto swapped_if = [](bool swaps, Value v) { return swaps ? transpose(v, {0, 2, 1}) : v; };
    const bool is_left = dot.side == 0;
    const NodeId constant = dot.path.constant().node;
    const auto viewed = [&](Value part) {
      return swapped_if(!is_left, follow(graph_, dot.path, values_, in_place(part, constant)));
    };
    const Blocks& stored = blocks_.at(constant);
    Blocks weights{viewed(stored.codes), viewed(stored.scales), {}, stored.block};
    if (stored.shifts) weights.shifts = viewed(*stored.shifts);

    // Zeros stand in for what slices have cut from K, which keeps the blocks where they are.
    const Value x = swapped_if(is_left, read(node.operands[1 - dot.side]));
    const Size end = dot.path.skipped + x.shape()[2];
    const int64_t depth = std::min(end.high(), weights.codes.shape()[2].fixed());
    const Value padded = pad(x, builder_.splat({x.dtype(), {}}, 0), {0, 0, dot.path.skipped},
                             {0, 0, depth - end}, {0, 0, 0});
    return swapped_if(is_left, block_product(padded, weights));
  }

  const Graph& graph_;
  const Choice& choice_;
  Builder builder_;
  std::vector<Value> values_;
  std::map<NodeId, Blocks> blocks_;
  std::map<std::pair<NodeId, RegionId>, Value> decoded_;
};

}  // namespace

std::vector<NodeId> lower_blocked_weights(Graph& graph, std::vector<std::string>& warnings) {
  const Choice choice(graph, warnings);
  std::vector<NodeId> places(graph.nodes.size());
  std::iota(places.begin(), places.end(), 0);
  if (choice.weights.empty()) return places;
  std::tie(graph.nodes, places) = Copier(graph, choice).run();
  for (NodeId& result : graph.results) result = places[result];
  return places;
}

}  // namespace detc
