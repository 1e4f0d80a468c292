#include "opt/dead_code.h"

namespace detc {

Graph eliminate_dead_code(const Graph& graph) {
  Graph result = graph;
  drop_dead_nodes(result);
  return result;
}

void drop_dead_nodes(Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<NodeId> new_id(graph.nodes.size(), -1);
  std::vector<Node> kept;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (!live[id]) continue;
    new_id[id] = static_cast<NodeId>(kept.size());
    kept.push_back(std::move(graph.nodes[id]));
    for (NodeId& operand : kept.back().operands) operand = new_id[operand];
  }
  graph.nodes = std::move(kept);
  for (NodeId& result : graph.results) result = new_id[result];
}

}  // namespace detc
