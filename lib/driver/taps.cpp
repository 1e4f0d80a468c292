#include "driver/taps.h"

#include <fnmatch.h>

#include <map>

#include "messages/format.h"
#include "support/error.h"

namespace detc::driver {
namespace {

/// A name such as "h[0]" would not match itself as a glob.
bool matches(const std::string& glob, const std::string& name) {
  return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

void Taps::require_matches() const {
  for (const std::string& glob : globs_) {
    if (matched_.contains(glob)) continue;
    fail("--tap ", quote(glob), " matches no node",
         names_.empty() ? ": the graph has none" : cat("\n  the nodes are ", names_text(names_)));
  }
}

std::vector<bool> Taps::choose(const LoadedGraph& loaded) {
  if (loaded.computed.size() > names_.size()) {
    names_.clear();
    for (const auto& [name, node] : loaded.computed) names_.push_back(name);
  }
  std::vector<bool> chosen(loaded.computed.size());
  for (const std::string& glob : globs_) {
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (!matches(glob, loaded.computed[i].first)) continue;
      chosen[i] = true;
      matched_.insert(glob);
    }
  }
  return chosen;
}

void Taps::add_to(LoadedGraph& loaded) {
  if (globs_.empty()) return;
  Graph& graph = loaded.graph;
  std::map<std::string, size_t> own_outputs;
  for (size_t i = 0; i < graph.outputs.size(); ++i) own_outputs[graph.outputs[i].name] = i;

  const std::vector<bool> chosen = choose(loaded);
  int64_t step = 0;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const auto& [name, node] = loaded.computed[i];
    if (const auto own = own_outputs.find(name); own != own_outputs.end()) {
      graph.outputs[own->second].step = ++step;
    } else if (chosen[i]) {
      const ValueType& type = graph.nodes[node].type;
      graph.outputs.push_back({.name = name,
                               .type = type.high(),
                               .tap = true,
                               .step = ++step,
                               .sizes = type.formulas()});
      graph.results.push_back(node);
    }
  }
}

}  // namespace detc::driver
