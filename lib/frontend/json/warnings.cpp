#include "frontend/json/warnings.h"

#include <bitset>
#include <map>
#include <set>

#include "frontend/ir/scalar.h"
#include "frontend/json/nodes/functions.h"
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

/// Those of the nodes that may run along with another: not just in the other branch.
std::vector<NodeId> meeting(const Graph& graph, const std::vector<NodeId>& nodes) {
  const ControlFlow& control = graph.control;
  std::map<RegionId, size_t> counts;
  for (const NodeId id : nodes) {
    for (RegionId at = graph.nodes[id].region; at != kTopLevel; at = control[at].parent)
      ++counts[at];
  }
  std::vector<NodeId> met;
  for (const NodeId id : nodes) {
    size_t others = nodes.size() - 1;
    for (RegionId at = graph.nodes[id].region; at != kTopLevel; at = control[at].parent) {
      if (!control[at].is_loop())
        others -= counts[control[at].kind == Region::Kind::Then ? at + 1 : at - 1];
    }
    if (others > 0) met.push_back(id);
  }
  return met;
}

void add_repeated_streams(const Graph& graph, const std::vector<NodeId>& draws,
                          std::vector<std::string>& warnings) {
  std::map<std::vector<Source>, std::vector<NodeId>> drawers;
  for (const NodeId id : draws) {
    const Node& node = graph.nodes[id];
    std::vector<Source> stream;
    stream.reserve(node.operands.size());
    for (NodeId operand : node.operands) stream.push_back(source_of(graph, node, operand));
    // With a "stream" input, the subsequence is that plus the attribute.
    if (const Node& sum = graph.nodes[node.operands[1]]; sum.op == Op::Add)
      stream.push_back(source_of(graph, node, sum.operands[1]));
    drawers[stream].push_back(id);
  }
  for (const auto& [stream, nodes] : drawers) {
    std::vector<std::string> names;
    for (const NodeId id : meeting(graph, nodes)) names.push_back(quote(graph.nodes[id].names[0]));
    if (!names.empty()) warnings.push_back(repeated_stream(names));
  }
}

/// In which of the loops around it each node may change from turn to turn.
class Changes {
 public:
  explicit Changes(const Graph& graph) : graph_(graph) {
    for (const Region& region : graph.control.regions) {
      const Loops outer = around(region.parent);
      around_.push_back(region.is_loop() ? outer << 1 | Loops(1) : outer);
    }
    for (const Node& node : graph.nodes) {
      if (node.op == Op::Final && node.operands[0] == node.operands[1])
        kept_.insert(node.operands[0]);
    }
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) changes_.push_back(find_changes(id));
  }

  /// The innermost loop of several turns in which no operand of the node changes, or null.
  const Region* idle_loop(const Node& node) const {
    const Loops changes = of_operands(node);
    for (RegionId at = node.region; at != kTopLevel; at = graph_.control[at].parent) {
      const Region& region = graph_.control[at];
      if (region.is_loop() && region.count.high() > 1 && (changes & only(at)).none())
        return &region;
    }
    return nullptr;
  }

 private:
  /// A bit for each depth. An op may add a loop of its own to those of the functions.
  using Loops = std::bitset<size_t{2} * kMaxFunctionDepth>;

  /// With the region itself.
  Loops around(RegionId region) const { return region == kTopLevel ? Loops() : around_[region]; }
  Loops only(RegionId loop) const { return around(loop) & ~around(graph_.control[loop].parent); }

  Loops of_operands(const Node& node) const {
    Loops changes;
    for (const NodeId operand : node.operands) changes |= changes_[operand];
    return changes;
  }

  Loops find_changes(NodeId id) const {
    const Node& node = graph_.nodes[id];
    if (node.region == kTopLevel) return {};
    if (is_exit(node.op) || (node.op == Op::Carried && !kept_.contains(id)))
      return around(node.region);
    Loops changes = of_operands(node);
    for (const std::string& dim : dims_of(node)) {
      const auto home = graph_.control.homes.find(dim);
      if (home == graph_.control.homes.end() || home->second == kTopLevel) continue;
      changes |=
          graph_.control[home->second].turn == dim ? only(home->second) : around(home->second);
    }
    return changes;
  }

  const Graph& graph_;
  std::vector<Loops> around_, changes_;
  /// The state that each turn hands on as it found it.
  std::set<NodeId> kept_;
};

void add_repeated_turns(const Graph& graph, const std::vector<NodeId>& draws,
                        std::vector<std::string>& warnings) {
  if (graph.control.regions.empty() || draws.empty()) return;
  const Changes changes(graph);
  for (const NodeId id : draws) {
    const Node& node = graph.nodes[id];
    const Region* loop = changes.idle_loop(node);
    if (loop == nullptr) continue;
    warnings.push_back(cat("the node ", quote(node.names[0]),
                           " draws the same random bits in each turn of ", quote(loop->name),
                           ", since no turn changes its seed or its offset",
                           "\n  hint: compute the offset from that loop's \"turn\""));
  }
}

}  // namespace

std::vector<std::string> warnings_of(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<NodeId> draws;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (graph.nodes[id].op == Op::Philox && live[id]) draws.push_back(id);
  }
  std::vector<std::string> warnings;
  add_repeated_streams(graph, draws, warnings);
  add_repeated_turns(graph, draws, warnings);
  return warnings;
}

}  // namespace detc
