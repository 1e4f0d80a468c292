#include "opt/passes/weights/pack_tables.h"

#include <algorithm>

#include "frontend/ir/products.h"
#include "opt/passes/weights/panels.h"
#include "opt/rewrite/decodes.h"
#include "opt/rewrite/rewrite.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

/// A longer entry of a table is a matrix, whose own rows lie in the panels.
constexpr int64_t kLongestRow = 1 << 15;

/// How a product is going to store a constant.
struct Storage {
  /// As panels of its own dtype or of codes, if its rows are the product's columns, or as a stack.
  enum class Kind : uint8_t { Own, Codes, Stack } kind;
  int64_t columns;
};

/// The large constants under the products' operands, by their identities.
class Storages {
 public:
  explicit Storages(const Graph& graph) : graph_(graph) {
    for (const Node& node : graph.nodes) {
      if (!is_product(node.op)) continue;
      for (size_t i = 0; i < node.operands.size(); ++i) {
        // A weight on the left changes sides if it meets one column, or is quantised.
        const bool on_left = is_left_operand(node.op, i);
        if (on_left && node.op != Op::Dot) continue;
        const Dims shape = graph.nodes[node.operands[i]].type.shape.high();
        const bool takes_codes = node.op == Op::Dot || i == block_dot_operand::kB;
        Way way{.columns = shape[on_left ? 1 : 2],
                .codes = takes_codes ? shape[1] * shape[2] : 0,
                .is_turned = on_left,
                .needs_codes = on_left && !has_one_column(node.type)};
        visits_ = 0;
        visit(node.operands[i], way);
      }
    }
  }

  const Storage* of(const Weight& leaf) const {
    Value constant = leaf.stored;
    while (constant.op() != Op::Constant) constant = constant[0];
    const auto found = storages_.find(identity_of(constant.get<Tensor>()));
    return found == storages_.end() ? nullptr : &found->second;
  }

 private:
  /// What lies between a product and a node under it.
  struct Way {
    int64_t columns;
    /// The bytes of a constant that would be packed as codes.
    int64_t codes;
    bool is_turned, needs_codes, is_chosen = false;
  };

  void visit(NodeId id, Way way) {
    constexpr int kMostVisits = 128;
    const Node& node = graph_.nodes[id];
    if (++visits_ > kMostVisits) return;
    if (node.op == Op::Constant) return note(node.get<Tensor>(), way);
    if (is_decoding_op(node.op)) {
      for (const NodeId operand : node.operands) visit(operand, way);
    } else if (is_view(node.op)) {
      const bool chooses = node.op == Op::Gather ||
                           (node.op == Op::Slice && !node.get<SliceAttributes>().start.is_fixed());
      way.is_turned = way.is_turned || node.op == Op::Transpose;
      way.is_chosen = way.is_chosen || chooses;
      // Rows that were looked up make an operand like any other.
      if (!chooses || graph_.nodes[node.operands[0]].type.rank() > 2) visit(node.operands[0], way);
    }
  }

  void note(const Tensor& tensor, const Way& way) {
    using Kind = Storage::Kind;
    const TensorType& type = tensor.type();
    const int64_t bytes = size_of(type.dtype) == 1 ? type.bytes() : -1;
    if (way.is_chosen) {
      if (way.codes > 0 && bytes > way.codes && fills_panels(way.columns)) {
        storages_[identity_of(tensor)] = {Kind::Stack, 0};
      }
    } else if (type.bytes() > kSmallTensorBytes && way.is_turned &&
               (bytes == way.codes || !way.needs_codes)) {
      storages_.try_emplace(identity_of(tensor),
                            Storage{bytes == way.codes ? Kind::Codes : Kind::Own, way.columns});
    }
  }

  const Graph& graph_;
  std::map<std::string, Storage> storages_;
  int visits_ = 0;
};

class TablePacker {
 public:
  explicit TablePacker(const Storages& storages) : storages_(&storages) {}

  std::optional<Value> operator()(Value v) {
    if (v.op() != Op::Gather || v.get<Indexing>().indexed != Dims{0}) return std::nullopt;
    const auto [entry, added] = packed_.try_emplace(v[0].id());
    if (added) entry->second = packed(v[0]);
    const std::optional<Value>& table = entry->second;
    if (!table) return std::nullopt;
    return v.builder().add(Op::Gather, v.type(), {*table, v[1]}, v.node().attributes);
  }

 private:
  std::optional<Value> packed(Value table) {
    if (table.rank() < 2 || !table.type().is_fixed() ||
        table.type().bytes().fixed() <= kSmallTensorBytes) {
      return std::nullopt;
    }
    const Size elements = table.type().elements(), entry = elements / table.shape()[0];
    const Size length = entry.fixed() <= kLongestRow ? entry : table.shape().back();
    const Value columns = transpose(reshape(table, {1, elements / length, length}), {0, 2, 1});
    const std::optional<Weight> weight = find_weight(columns);
    if (!weight || has_leaf(*weight, Storage::Kind::Stack, 0)) return std::nullopt;
    const int64_t count = columns.shape()[2].fixed();
    const bool keeps_dtype = has_leaf(*weight, Storage::Kind::Own, count);
    Value result;
    if (keeps_dtype && weight->narrow()) {
      result = in_own_panels(*weight, columns.shape(), contents_);
    } else if (weight->is_leaf() ? has_leaf(*weight, Storage::Kind::Codes, count)
                                 : weight->has_codes()) {
      result = in_panels(*weight, columns.shape(), contents_);
    } else {
      return std::nullopt;
    }
    return reshape(transpose(result, {0, 2, 1}), table.shape());
  }

  bool has_leaf(const Weight& weight, Storage::Kind kind, int64_t columns) const {
    if (!weight.is_leaf()) {
      return std::ranges::any_of(weight.operands,
                                 [&](const Weight& part) { return has_leaf(part, kind, columns); });
    }
    const Storage* storage = storages_->of(weight);
    return storage != nullptr && storage->kind == kind && storage->columns == columns;
  }

  const Storages* storages_;
  std::map<NodeId, std::optional<Value>> packed_;
  Contents contents_;
};

}  // namespace

Graph pack_tables(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::Gather, &Node::op) == 0) return graph;
  const Storages storages(graph);
  return rewrite(graph, TablePacker(storages));
}

}  // namespace detc
