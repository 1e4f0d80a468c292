#include "driver/taps.h"

#include <fnmatch.h>

#include <algorithm>

#include "frontend/control/lift.h"
#include "frontend/ir/nest.h"
#include "frontend/ops/limits.h"
#include "messages/format.h"
#include "support/error.h"

namespace detc::driver {
namespace {

/// A name such as "h[0]" would not match itself as a glob.
bool matches(const std::string& glob, const std::string& name) {
  return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

/// The nodes that no output needs, and that themselves bring in a loop, a branch, a found size or a
/// check inside a region.
std::vector<NodeId> unneeded_stops(const Graph& graph) {
  const Nest nest(graph);
  std::set<RegionId> needed;
  for (RegionId region = kTopLevel; region < std::ssize(graph.control.regions); ++region) {
    for (const auto& [kind, id] : nest.items(region)) {
      if (kind == Nest::Item::Kind::Control) needed.insert(id);
    }
  }
  const auto runs = [&](RegionId region) {
    return region == kTopLevel || needed.contains(nest.control_of(region));
  };
  const auto is_set = [&](const std::string& dim) { return nest.setters().contains(dim); };

  std::vector<NodeId> stops;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (nest.live_nodes()[id]) continue;
    if (!runs(is_exit(node.op) ? node.get<ExitAttributes>().region : node.region) ||
        (node.op == Op::Check && node.region != kTopLevel) ||
        !std::ranges::all_of(nest.found_in({Nest::Item::Kind::Node, id}), is_set)) {
      stops.push_back(id);
    }
  }
  return stops;
}

/// For each node, whether computing it might fail a run that would pass without it.
std::vector<bool> risky_nodes(const Graph& graph) {
  std::vector<bool> risky(graph.nodes.size());
  if (graph.control.empty()) return risky;
  std::vector<std::vector<NodeId>> needed_by(graph.nodes.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    for (const NodeId operand : node.operands) needed_by[operand].push_back(id);
    if (node.op == Op::Final) needed_by[id].push_back(node.operands[0]);
  }
  for (std::vector<NodeId> stack = unneeded_stops(graph); !stack.empty();) {
    const NodeId id = stack.back();
    stack.pop_back();
    if (risky[id]) continue;
    risky[id] = true;
    stack.insert(stack.end(), needed_by[id].begin(), needed_by[id].end());
  }
  return risky;
}

/// A node of the top level that shows `id`. Fails with the reason why there is none.
NodeId shown(Graph& graph, NodeId id) {
  if (graph.nodes[id].region == kTopLevel) return id;
  const size_t nodes = graph.nodes.size();
  const std::optional<NodeId> lifted = lift(graph, id);
  if (!lifted) {
    fail("it has no one shape: a size of it, or whether or how often it is computed, is found ",
         "inside a loop or a branch around it");
  }
  try {
    check_shape(graph.nodes[*lifted].type.shape);
    check_formulas(graph.nodes[*lifted].type.shape);
  } catch (const Error& error) {
    graph.nodes.resize(nodes);
    fail("with an axis for each loop and branch around it, ", error.what());
  }
  return *lifted;
}

}  // namespace

void Taps::require_matches() const {
  for (const std::string& glob : globs_) {
    if (matched_.contains(glob)) continue;
    if (passed_over_.contains(glob)) {
      fail("--tap ", quote(glob), " matches only values that a glob passes over, such as ",
           passed_over_.at(glob));
    }
    fail("--tap ", quote(glob), " matches no node",
         names_.empty() ? ": the graph has none" : cat("\n  the nodes are ", names_text(names_)));
  }
}

bool Taps::add_tap(Graph& graph, const std::string& name, NodeId id, bool is_risky,
                   const std::vector<std::string>& globs) {
  const bool is_named = std::ranges::count(globs, name) > 0;
  try {
    if (is_risky && !is_named) {
      fail("no output needs it, and computing it might fail a run",
           "\n  hint: its exact name taps it all the same");
    }
    id = shown(graph, id);
  } catch (const Error& error) {
    if (is_named) fail("--tap cannot show ", quote(name), ": ", error.what());
    for (const std::string& glob : globs) {
      passed_over_.try_emplace(glob, cat(quote(name), ": ", error.what()));
    }
    return false;
  }
  const ValueType& type = graph.nodes[id].type;
  graph.outputs.push_back(
      {.name = name, .type = type.high(), .tap = true, .sizes = type.formulas()});
  graph.results.push_back(id);
  return true;
}

void Taps::add_to(LoadedGraph& loaded) {
  if (globs_.empty()) return;
  if (loaded.computed.size() > names_.size()) {
    names_.clear();
    for (const auto& [name, node] : loaded.computed) names_.push_back(name);
  }
  Graph& graph = loaded.graph;
  const std::vector<bool> risky = risky_nodes(graph);
  std::map<std::string, size_t> own_outputs;
  for (size_t i = 0; i < graph.outputs.size(); ++i) own_outputs[graph.outputs[i].name] = i;

  int64_t step = 0;
  for (const auto& [name, node] : loaded.computed) {
    std::vector<std::string> globs;
    for (const std::string& glob : globs_) {
      if (matches(glob, name)) globs.push_back(glob);
    }
    const auto own = own_outputs.find(name);
    const bool is_own = own != own_outputs.end();
    if (!is_own && (globs.empty() || !add_tap(graph, name, node, risky[node], globs))) continue;
    (is_own ? graph.outputs[own->second] : graph.outputs.back()).step = ++step;
    matched_.insert(globs.begin(), globs.end());
  }
}

}  // namespace detc::driver
