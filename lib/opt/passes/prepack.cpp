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

bool has_one_column(const ValueType& product) {
  return product.shape[2] == 1 && product.shape[1].high() > 1;
}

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

/// Large right operands by their identity. Each keeps its identity from being used again.
using PackedWeights = std::map<std::string, Tensor>;

class Packer {
 public:
  explicit Packer(PackedWeights& weights) : weights_(&weights) {}

  std::optional<Value> operator()(Value v) {
    if (v.op() != Op::Dot || v.type().elements() == 0 || v[0].shape()[2] == 0) return std::nullopt;
    const bool flip = has_one_column(v.type()) || (is_quantised(v[0]) && !is_quantised(v[1]));
    const Value a = pack(v[flip ? 1 : 0], flip, false);
    const Value b = pack(v[flip ? 0 : 1], flip, true);
    if (a == v[0] && b == v[1]) return std::nullopt;
    const Value product = dot(a, b, v.get<DotAttributes>().profile);
    return flip && !has_one_column(v.type()) ? transposed(product) : reshape(product, v.shape());
  }

 private:
  bool is_quantised(Value operand) {
    const std::optional<Value> whole = wholes_(operand);
    const std::optional<Weight> weight = whole ? find_weight(*whole) : std::nullopt;
    return weight && weight->has_codes();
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
    const std::optional<Value> whole = wholes_(matrices);
    if (!whole) return std::nullopt;
    const std::optional<Value> packed = pack_weight(flip ? transposed(*whole) : *whole, right);
    if (!packed) return std::nullopt;
    const Value part = part_of(*packed, flipped(matrices.shape()));
    if (!repeat) return part;
    return reshape(broadcast(reshape(part, flipped(source.shape())), flipped(repeat->shape()),
                             repeat->get<AxesAttributes>().axes),
                   flipped(operand.shape()));
  }

  /// Nothing if it is no weight, or already lies as it should.
  std::optional<Value> pack_weight(Value operand, bool right) {
    const std::optional<Weight> weight = find_weight(operand);
    if (right && weight && weight->has_codes())
      return in_panels(*weight, operand.shape(), contents_);
    const std::optional<Value> plain = narrow_weight(operand);
    if (!plain || (!right && plain->op() == Op::Constant)) return std::nullopt;
    if (right && plain->type().bytes().fixed() > kSmallTensorBytes) {
      const Tensor tensor = contents_(*plain);
      weights_->emplace(identity_of(tensor), tensor);
    }
    return convert(
        right ? in_panels(*plain, contents_) : operand.builder().constant(contents_(*plain)),
        operand.dtype());
  }

  PackedWeights* weights_;
  std::map<std::tuple<NodeId, bool, bool>, Value> packed_;
  Contents contents_;
  Wholes wholes_;
};

/// A table's rows as the columns of a right operand, packed, if that stores less: because its codes
/// take fewer bits, or because a dot may have the same copy.
std::optional<Value> packed_table(Value columns, const PackedWeights& weights, Contents& contents) {
  const std::optional<Weight> weight = find_weight(columns);
  if (weight && weight->has_codes()) {
    if (weight->is_leaf() && !saves_room(coding_of(weight->stored, contents))) return std::nullopt;
    return in_panels(*weight, columns.shape(), contents);
  }
  const std::optional<Value> plain = narrow_weight(columns);
  if (!plain || plain->type().bytes().fixed() <= kSmallTensorBytes ||
      !weights.contains(identity_of(contents(*plain)))) {
    return std::nullopt;
  }
  return convert(in_panels(*plain, contents), columns.dtype());
}

// The few rows that are looked up cost little beside a model's dots.
Graph gather_from_packed(const Graph& graph, const PackedWeights& weights) {
  Contents contents;
  return rewrite(graph, [&](Value v) -> std::optional<Value> {
    if (v.op() != Op::Gather || v[0].rank() < 2 || !v[0].type().is_fixed() ||
        v[0].type().bytes().fixed() <= kSmallTensorBytes) {
      return std::nullopt;
    }
    const Size rows = v[0].shape()[0], length = v[0].type().elements() / rows;
    const std::optional<Value> packed =
        packed_table(transposed(reshape(v[0], {1, rows, length})), weights, contents);
    if (!packed) return std::nullopt;
    std::vector<Value> operands = v.operands();
    operands[0] = reshape(transposed(*packed), v[0].shape());
    return v.builder().add(v.op(), v.type(), operands, v.node().attributes);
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

Graph prepack_weights(const Graph& graph) {
  PackedWeights weights;
  Graph packed = rewrite(graph, Packer(weights));
  if (std::ranges::count(graph.nodes, Op::Gather, &Node::op) == 0) return packed;
  return gather_from_packed(packed, weights);
}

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
