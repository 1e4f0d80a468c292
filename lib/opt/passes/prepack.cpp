#include "opt/passes/prepack.h"

#include <algorithm>
#include <map>

#include "frontend/ir/axes.h"
#include "opt/passes/weights/codes.h"
#include "opt/passes/weights/panels.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/weights.h"
#include "opt/rewrite/wholes.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

Value transposed(Value matrices) { return transpose(matrices, {0, 2, 1}); }

/// The Broadcast that `operand` is or reshapes, if it repeats whole matrices a ranged number of
/// times, which may be once.
std::optional<Value> repeated_matrices(Value operand) {
  const Value v = operand.op() == Op::Reshape ? operand[0] : operand;
  if (v.op() != Op::Broadcast || v.type().is_fixed() || v[0].rank() < 2) return std::nullopt;
  const Dims& axes = v.get<AxesAttributes>().axes;
  const auto last_two = [](const Shape& shape) { return Shape(shape.end() - 2, shape.end()); };
  const bool keeps = axes.back() == v.rank() - 1 && axes[axes.size() - 2] == v.rank() - 2 &&
                     last_two(v[0].shape()) == last_two(operand.shape()) &&
                     last_two(v.shape()) == last_two(operand.shape());
  return keeps ? std::optional(v) : std::nullopt;
}

class Packer {
 public:
  std::optional<Value> operator()(Value v) {
    if (v.op() != Op::Dot || v.type().elements() == 0 || v[0].shape()[2] == 0) return std::nullopt;
    const bool flip =
        has_one_column(v.type()) || (is_quantised(transposed(v[0])) && !is_quantised(v[1]));
    const Value a = pack(v[flip ? 1 : 0], flip, false);
    const Value b = pack(v[flip ? 0 : 1], flip, true);
    if (a == v[0] && b == v[1]) return std::nullopt;
    const Value product = dot(a, b, v.get<DotAttributes>().profile);
    return flip && !has_one_column(v.type()) ? transposed(product) : reshape(product, v.shape());
  }

 private:
  /// Whether it is worth making a right operand, since only those are decoded a vector at a time.
  bool is_quantised(Value operand) {
    const std::optional<WholeOperand> whole = whole_operand(operand, wholes_);
    return whole && whole->weight.has_codes() && fills_panels(whole->shape[2].fixed());
  }

  Value pack(Value operand, bool flip, bool right) {
    const auto [entry, added] = packed_.try_emplace({operand.id(), flip, right});
    if (!added) return entry->second;
    if (const std::optional<Value> packed = pack_under_views(operand, flip, right)) {
      return entry->second = *packed;
    }
    return entry->second = flip ? transposed(operand) : operand;
  }

  /// The operand may repeat a weight along its batch, or be as much of one as the sizes say.
  std::optional<Value> pack_under_views(Value operand, bool flip, bool right) {
    const auto flipped = [&](Shape shape) {
      if (flip) std::swap(shape.back(), shape[shape.size() - 2]);
      return shape;
    };
    const std::optional<Value> repeat = repeated_matrices(operand);
    const Value source = repeat ? (*repeat)[0] : operand;
    const Size batch = product(std::span(source.shape()).first(source.rank() - 2));
    const Value matrices = reshape(source, with_entry(operand.shape(), 0, batch));
    const Value turned = flip ? transposed(matrices) : matrices;
    const std::optional<Value> part = right ? packed_right(turned) : packed_left(turned);
    if (!part || !repeat) return part;
    return reshape(broadcast(reshape(*part, flipped(source.shape())), flipped(repeat->shape()),
                             repeat->get<AxesAttributes>().axes),
                   flipped(operand.shape()));
  }

  std::optional<Value> packed_right(Value operand) {
    const std::optional<WholeOperand> whole = whole_operand(operand, wholes_);
    if (!whole || !(whole->weight.has_codes() || (whole->weight.narrow() && !whole->stack))) {
      return std::nullopt;
    }
    return whole->part(in_panels(whole->weight, whole->shape, contents_), operand.shape());
  }

  /// Nothing if it is no weight, or already lies as it should.
  std::optional<Value> packed_left(Value operand) {
    const std::optional<Value> whole = wholes_(operand);
    const std::optional<Value> weight = whole ? narrow_weight(*whole) : std::nullopt;
    if (!weight || weight->op() == Op::Constant) return std::nullopt;
    const Value rows = operand.builder().constant(contents_(*weight));
    return part_of(convert(rows, operand.dtype()), operand.shape());
  }

  std::map<std::tuple<NodeId, bool, bool>, Value> packed_;
  Contents contents_;
  Wholes wholes_;
};

/// Packs the quantised constants that no product has packed, in the order of their elements.
Graph pack_other_codes(const Graph& graph) {
  const auto is_large_bytes = [](const Node& node) {
    const bool lies_in_panels = node.type.rank() == 4 && node.type.shape[3] == kPanelWidth;
    return node.op == Op::Constant && !lies_in_panels && is_integer(node.type.dtype) &&
           size_of(node.type.dtype) == 1 && node.type.bytes().fixed() > kSmallTensorBytes &&
           divides(kPanelWidth, node.type.elements());
  };
  if (std::ranges::none_of(graph.nodes, is_large_bytes)) return graph;
  Contents contents;
  return rewrite(graph, [&](Value v) -> std::optional<Value> {
    const Recipe* recipe = is_large_bytes(v.node()) ? v.get<Tensor>().recipe() : nullptr;
    if (recipe == nullptr || !recipe->bounds) return std::nullopt;
    const Value panel = reshape(v, {1, v.type().elements() / kPanelWidth, kPanelWidth});
    const Coding coding = coding_of(panel, contents);
    if (!saves_room(coding)) return std::nullopt;
    return reshape(packed_codes(panel, coding, contents), v.shape());
  });
}

/// The large constant that a dot's left operand is a view or a conversion of, or null.
template <class NodeAt>
const Node* left_weight(const Node& product, const NodeAt& node_at) {
  constexpr int kMostSteps = 16;
  if (product.op != Op::Dot || product.type.elements() == 0) return nullptr;
  const Node* node = &node_at(product.operands[0]);
  for (int step = 0; step < kMostSteps && node->operands.size() == 1; ++step) {
    if (!is_view(node->op) && node->op != Op::Convert) break;
    node = &node_at(node->operands[0]);
  }
  return node->op == Op::Constant && node->type.bytes().fixed() > kSmallTensorBytes ? node
                                                                                    : nullptr;
}

}  // namespace

Graph prepack_weights(const Graph& graph) { return pack_other_codes(rewrite(graph, Packer())); }

WeightSides::WeightSides(const std::vector<const Graph*>& graphs) {
  if (graphs.size() == 1) return;
  for (const Graph* graph : graphs) {
    for (const Node& node : graph->nodes) {
      const Node* weight = left_weight(node, [&](NodeId id) -> auto& { return graph->nodes[id]; });
      if (weight && has_one_column(node.type)) moved_.insert(weight->names);
    }
  }
}

Graph WeightSides::operator()(const Graph& graph) const {
  if (moved_.empty()) return graph;
  return rewrite(graph, [&](Value v) -> std::optional<Value> {
    const Node* weight =
        left_weight(v.node(), [&](NodeId id) -> auto& { return v.builder().node(id); });
    if (!weight || !moved_.contains(weight->names) || has_one_column(v.type())) return std::nullopt;
    const Value left = transposed(v[1]);
    return transposed(dot(left, transposed(v[0]), v.get<DotAttributes>().profile));
  });
}

}  // namespace detc
