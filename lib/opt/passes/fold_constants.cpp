#include "opt/passes/fold_constants.h"

#include <algorithm>
#include <cstring>

#include "frontend/folding/constant_folder.h"
#include "opt/rewrite/dead_code.h"
#include "opt/rewrite/decodes.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/wholes.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

/// A result this small is stored whatever it is made from.
constexpr int64_t kSmallBytes = 16 << 10;

/// About a second of work, and enough to go over the weights twice.
int64_t budget_for(const Graph& graph) {
  int64_t budget = int64_t{1} << 25;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::Constant) budget += 2 * node.type.elements().fixed();
  }
  return budget;
}

bool is_worth_storing(Value v, int64_t source_bytes) {
  if (v.op() == Op::Constant) return true;
  if (v.op() == Op::Iota || v.op() == Op::Broadcast || v.op() == Op::Window) return false;
  if (v.op() == Op::Reshape && v[0].op() == Op::Constant) return true;  // It shares the bytes.
  const int64_t bytes = v.type().bytes().fixed();
  if (bytes <= kSmallBytes) return true;
  return !is_view(v.op()) && v.op() != Op::Bitcast && bytes <= source_bytes;
}

/// For each node, whether none of its operands but broadcasts has another reader.
std::vector<bool> find_sole_readers(const Graph& graph) {
  std::vector<int> readers(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++readers[operand];
  }
  std::vector<bool> sole(graph.nodes.size());
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    sole[id] = std::ranges::all_of(graph.nodes[id].operands, [&](NodeId operand) {
      return readers[operand] == 1 || graph.nodes[operand].op == Op::Broadcast;
    });
  }
  return sole;
}

/// Whether a step of a decode is folded all the same, since it replaces what it reads in no more
/// room.
bool folds_in_decode(Value v, bool is_sole_reader) {
  int64_t replaced_bytes = 0;
  for (const Value operand : v.operands()) {
    if (splat_bits(operand)) continue;
    if (operand.op() != Op::Constant) return false;
    replaced_bytes += operand.type().bytes().fixed();
  }
  return replaced_bytes == 0 || v.op() == Op::Reshape ||
         (is_sole_reader && v.type().bytes().high() <= replaced_bytes);
}

/// The bits of every element, if they are all the same.
std::optional<uint64_t> uniform_bits(const Tensor& tensor) {
  if (tensor.type().elements() == 0) return std::nullopt;
  const int size = size_of(tensor.type().dtype);
  std::optional<uint64_t> common;
  for_each_chunk(tensor, kSmallBytes, [&](std::span<const std::byte> bytes) {
    uint64_t first = 0;
    std::memcpy(&first, bytes.data(), size);
    const bool same = common.value_or(first) == first &&
                      std::equal(bytes.begin() + size, bytes.end(), bytes.begin());
    common = same ? std::optional(first) : std::nullopt;
    return same;
  });
  return common;
}

std::optional<Value> folded(Value v, ConstantFolder& folder) {
  const std::optional<int64_t> source_bytes = folder.stored_bytes(v);
  if (!source_bytes || !is_worth_storing(v, *source_bytes)) return std::nullopt;
  const std::optional<Tensor> tensor = folder.compute(v);
  if (!tensor) return std::nullopt;
  const std::optional<uint64_t> bits = uniform_bits(*tensor);
  return bits ? v.builder().splat(v.type(), *bits) : v.builder().constant(*tensor);
}

}  // namespace

Graph fold_constants(const Graph& source) {
  const Graph graph = eliminate_dead_code(source);
  const std::vector<bool> decodes = find_decodes(graph), sole_readers = find_sole_readers(graph);
  ConstantFolder folder(budget_for(graph), ConstantFolder::Results::Deferred);
  Wholes wholes;
  NodeId next = 0;
  return rewrite(graph, [&](Value v) -> std::optional<Value> {
    const NodeId id = next++;
    if (decodes[id] && !folds_in_decode(v, sole_readers[id])) return std::nullopt;
    if (v.type().is_fixed()) return folded(v, folder);
    if (is_view(v.op()) || folder.input_behind(v)) return std::nullopt;
    const std::optional<Value> whole = wholes(v);
    const std::optional<Value> table = whole ? folded(*whole, folder) : std::nullopt;
    if (!table) return std::nullopt;
    const std::optional<uint64_t> bits = splat_bits(*table);
    return bits ? v.builder().splat(v.type(), *bits) : part_of(*table, v.shape());
  });
}

}  // namespace detc
