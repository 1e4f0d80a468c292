#include "frontend/json/warnings.h"

#include <map>

#include "frontend/ir/scalar.h"
#include "support/text.h"

namespace detc {
namespace {

/// A node, or -1 and the 64 bits that every element has.
using Source = std::pair<NodeId, uint64_t>;

/// What the source graph gave for an operand of a Philox, before its lowering adapted it.
Source source_of(const Graph& graph, const Node& philox, NodeId id) {
  const std::vector<Node>& nodes = graph.nodes;
  while (nodes[id].names == philox.names && !nodes[id].operands.empty()) id = nodes[id].operands[0];
  const Node& node = nodes[nodes[id].op == Op::Broadcast ? nodes[id].operands[0] : id];
  if (node.op != Op::Constant || node.type.elements() != 1) return {id, 0};
  return {-1, convert_bits(node.get<Tensor>().bits(0), node.type.dtype, DType::U64)};
}

std::string repeated_stream(const std::vector<std::string>& names) {
  constexpr size_t kShown = 4;
  const size_t listed = std::min(names.size() - 1, kShown);
  const std::string last =
      listed + 1 == names.size() ? names.back() : cat(names.size() - listed, " more");
  return cat("the nodes ", join(std::vector(names.begin(), names.begin() + ptrdiff_t(listed))),
             " and ", last,
             " have the same seed, offset and subsequence, so they draw the same random bits",
             "\n  hint: give each its own \"subsequence\"");
}

}  // namespace

std::vector<std::string> warnings_of(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::map<std::vector<Source>, std::vector<std::string>> drawers;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op != Op::Philox || !live[id]) continue;
    std::vector<Source> stream;
    stream.reserve(node.operands.size());
    for (NodeId operand : node.operands) stream.push_back(source_of(graph, node, operand));
    drawers[stream].push_back(quote(node.names[0]));
  }
  std::vector<std::string> warnings;
  for (const auto& [stream, names] : drawers) {
    if (names.size() > 1) warnings.push_back(repeated_stream(names));
  }
  return warnings;
}

}  // namespace detc
