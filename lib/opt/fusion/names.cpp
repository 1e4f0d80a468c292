#include "opt/fusion/names.h"

#include <algorithm>
#include <unordered_map>

namespace detc {

void prune_names(Graph& graph, const std::vector<bool>& stored) {
  const auto does_work = [&](NodeId id) {
    const Op op = graph.nodes[id].op;
    return op != Op::Input && op != Op::Constant && (stored[id] || !is_view(op));
  };
  // Each name's last step, among those that do work if there are any.
  std::unordered_map<std::string, NodeId> owners;
  for (NodeId id = 0; id < NodeId(graph.nodes.size()); ++id) {
    for (const std::string& name : graph.nodes[id].names) {
      NodeId& owner = owners.try_emplace(name, id).first->second;
      if (does_work(id) || !does_work(owner)) owner = id;
    }
  }
  for (NodeId id = 0; id < NodeId(graph.nodes.size()); ++id) {
    std::vector<std::string>& names = graph.nodes[id].names;
    if (names.empty()) continue;
    // The first name is that of the source node that made the step.
    const bool keeps_first =
        stored[id] || is_hero(graph.nodes[id].op) || (does_work(id) && names.size() == 1);
    const auto is_foreign = [&](const std::string& name) { return owners.at(name) != id; };
    names.erase(std::remove_if(names.begin() + (keeps_first ? 1 : 0), names.end(), is_foreign),
                names.end());
  }
}

}  // namespace detc
