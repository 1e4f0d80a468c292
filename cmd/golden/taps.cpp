#include "golden/taps.h"

#include <fnmatch.h>

#include <map>

#include "common/format.h"
#include "support/error.h"

namespace detc::cli {
namespace {

/// A name such as "h[0]" would not match itself as a glob.
bool matches(const std::string& glob, const std::string& name) {
  return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

[[noreturn]] void fail_on_unmatched(const LoadedGraph& loaded, const std::string& glob) {
  std::vector<std::string> names;
  names.reserve(loaded.computed.size());
  for (const auto& [name, node] : loaded.computed) names.push_back(name);
  fail("--tap ", quote(glob), " matches no node",
       names.empty() ? ": the graph has none" : cat("\n  the nodes are ", names_text(names)));
}

/// For each computed value, whether a glob matches it.
std::vector<bool> chosen_values(const LoadedGraph& loaded, const std::vector<std::string>& globs) {
  std::vector<bool> chosen(loaded.computed.size());
  for (const std::string& glob : globs) {
    bool matched = false;
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (!matches(glob, loaded.computed[i].first)) continue;
      chosen[i] = true;
      matched = true;
    }
    if (!matched) fail_on_unmatched(loaded, glob);
  }
  return chosen;
}

}  // namespace

void add_taps(LoadedGraph& loaded, const std::vector<std::string>& globs) {
  if (globs.empty()) return;
  Graph& graph = loaded.graph;
  std::map<std::string, size_t> own_outputs;
  for (size_t i = 0; i < graph.outputs.size(); ++i) own_outputs[graph.outputs[i].name] = i;

  const std::vector<bool> chosen = chosen_values(loaded, globs);
  int64_t step = 0;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const auto& [name, node] = loaded.computed[i];
    if (const auto own = own_outputs.find(name); own != own_outputs.end()) {
      graph.outputs[own->second].step = ++step;
    } else if (chosen[i]) {
      graph.outputs.push_back(
          {.name = name, .type = graph.nodes[node].type, .tap = true, .step = ++step});
      graph.results.push_back(node);
    }
  }
}

}  // namespace detc::cli
