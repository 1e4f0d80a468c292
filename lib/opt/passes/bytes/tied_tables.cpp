#include "opt/passes/bytes/tied_tables.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/weights.h"
#include "support/text.h"

namespace detc {
namespace {

std::string key_of(const Tensor& table) { return cat(table.type(), identity_of(table)); }

/// Whether a node takes whole rows of a large constant matrix of bytes.
bool is_lookup(const Node& gather, const Node& table) {
  if (table.op != Op::Constant || table.type.rank() != 2 || !is_byte(table.type.dtype) ||
      table.type.bytes().fixed() <= kSmallTensorBytes) {
    return false;
  }
  const auto& indexing = gather.get<Indexing>();
  return indexing.indexed == Dims{0} && indexing.follows == Dims{-1, gather.type.rank() - 1} &&
         gather.type.rank() > 0 && gather.type.shape.back() == table.type.shape[1];
}

Value before_reshapes(Value v) {
  while (v.op() == Op::Reshape) v = v[0];
  return v;
}

/// The constant [N, K] that `codes` [1, K, N] are the transpose of.
std::optional<Tensor> table_under(Value codes) {
  const Value turned = before_reshapes(codes);
  if (turned.op() != Op::Transpose) return std::nullopt;
  const Value table = before_reshapes(turned[0]);
  const Size &depth = codes.shape()[1], &columns = codes.shape()[2];
  if (table.op() != Op::Constant || table.shape() != Shape{columns, depth}) return std::nullopt;
  // The two axes may have others of size 1 around them.
  Dims moved;
  for (const int64_t axis : turned.get<AxesAttributes>().axes) {
    if (turned[0].shape()[axis] != 1) moved.push_back(axis);
  }
  const bool swaps =
      moved.size() == 2 && moved[0] > moved[1] && turned[0].shape()[moved[0]] == depth;
  return swaps ? std::optional(table.get<Tensor>()) : std::nullopt;
}

}  // namespace

TiedTables::TiedTables(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.op != Op::Gather) continue;
    const Node& table = graph.nodes[node.operands[0]];
    if (is_lookup(node, table)) tables_.try_emplace(key_of(table.get<Tensor>()));
  }
}

Value TiedTables::words(Value codes, const ByteWeights& weights) {
  Builder& builder = codes.builder();
  const Value words = builder.constant(weights.words);
  const std::optional<Tensor> source = table_under(codes);
  const auto found = source ? tables_.find(key_of(*source)) : tables_.end();
  if (found == tables_.end()) return words;

  const Size &depth = words.shape()[1], &columns = words.shape()[2];
  Contents contents;
  const Table table{contents(reshape(transpose(words, {0, 2, 1}), {columns, depth})),
                    contents(reshape(builder.constant(weights.shifts), {columns, 1}))};
  if (!found->second) found->second = table;
  return transpose(reshape(builder.constant(table.words), {1, columns, depth}), {0, 2, 1});
}

Graph TiedTables::with_lookups_of_words(Graph graph) const {
  const auto is_tied = [](const auto& entry) { return entry.second.has_value(); };
  if (std::ranges::none_of(tables_, is_tied)) return graph;
  return rewrite(graph, [&](Value v) { return v.op() == Op::Gather ? look_up(v) : std::nullopt; });
}

std::optional<Value> TiedTables::look_up(Value gather) const {
  if (!is_lookup(gather.node(), gather[0].node())) return std::nullopt;
  const auto found = tables_.find(key_of(gather[0].get<Tensor>()));
  if (found == tables_.end()) return std::nullopt;
  const std::optional<Table>& table = found->second;
  if (!table) return std::nullopt;

  Builder& builder = gather.builder();
  const int64_t last = gather.rank() - 1, depth = table->words.type().shape[1];
  const ValueType bytes{DType::U32, joined(with_entry(gather.shape(), last, depth), {kWordBytes})};
  const auto for_each_byte = [&](const Tensor& part) {
    const ValueType type{part.type().dtype, with_entry(gather.shape(), last, part.type().shape[1])};
    const Value rows = builder.add(Op::Gather, type, {builder.constant(part), gather[1]},
                                   gather.node().attributes);
    return convert(broadcast(rows, bytes.shape, axis_range(0, gather.rank())), DType::U32);
  };
  const Value place =
      elementwise(Op::Mul, {builder.iota(bytes, last + 1), builder.splat(bytes, 8)});
  const Value codes = elementwise(
      Op::Add,
      {elementwise(Op::Shr, {for_each_byte(table->words), place}), for_each_byte(table->shifts)});
  const Value rows =
      reshape(convert(codes, gather.dtype()), with_entry(gather.shape(), last, depth * kWordBytes));
  return slice_axis(rows, last, 0, gather.shape().back());
}

}  // namespace detc
