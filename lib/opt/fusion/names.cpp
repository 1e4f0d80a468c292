#include "opt/fusion/names.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "support/text.h"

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

SurplusNames::SurplusNames(Graph& graph) {
  constexpr ptrdiff_t kKept = 16;
  for (Node& node : graph.nodes) {
    if (std::ssize(node.names) <= kKept) continue;
    const std::string ticket = cat('\xFF', owed_.size());  // Not UTF-8, so no node's name.
    owed_[ticket].assign(node.names.begin() + kKept, node.names.end());
    node.names.resize(kKept);
    node.names.push_back(ticket);
  }
}

void SurplusNames::restore(std::vector<std::string>& names) {
  if (owed_.empty()) return;
  std::unordered_set<std::string> seen;
  const auto add = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const std::string& name : std::exchange(names, {})) {
    if (const auto ticket = owed_.find(name); ticket != owed_.end()) {
      for (const std::string& surplus : std::exchange(ticket->second, {})) add(surplus);
    } else {
      add(name);
    }
  }
}

}  // namespace detc
