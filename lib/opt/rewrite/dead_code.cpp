#include "opt/rewrite/dead_code.h"

namespace detc {

Graph eliminate_dead_code(const Graph& graph) {
  Graph result = graph;
  drop_dead_nodes(result);
  return result;
}

void drop_dead_nodes(Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<NodeId> new_id(graph.nodes.size(), -1);
  size_t kept = 0;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (!live[id]) continue;
    if (kept < id) graph.nodes[kept] = std::move(graph.nodes[id]);
    for (NodeId& operand : graph.nodes[kept].operands) operand = new_id[operand];
    new_id[id] = static_cast<NodeId>(kept++);
  }
  graph.nodes.resize(kept);
  for (NodeId& result : graph.results) result = new_id[result];
}

}  // namespace detc
