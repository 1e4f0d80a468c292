#include "opt/fusion/fusion.h"

#include <set>

#include "opt/fusion/describe.h"
#include "support/text.h"

namespace detc {
namespace {

NodeId append_copy(Graph& graph, NodeId source) {
  graph.nodes.push_back({Op::Reshape, graph.nodes[source].type, {source}});
  return NodeId(graph.nodes.size()) - 1;
}

/// Gives each output a computed node of its own, and returns the nodes that must be stored.
std::vector<NodeId> separate_outputs(Graph& graph) {
  std::set<NodeId> kept;
  for (size_t i = 0; i < graph.results.size(); ++i) {
    NodeId& result = graph.results[i];
    const Op op = graph.nodes[result].op;
    if (op == Op::Input || op == Op::Constant || kept.contains(result)) {
      result = append_copy(graph, result);
    }
    kept.insert(result);
  }
  // An aliased output may overwrite an input, so it is copied there after all else has run.
  for (size_t i = 0; i < graph.results.size(); ++i) {
    if (!graph.outputs[i].alias) continue;
    graph.results[i] = append_copy(graph, graph.results[i]);
    kept.insert(graph.results[i]);
  }
  return {kept.begin(), kept.end()};
}

}  // namespace

Program fuse(Graph graph, bool enabled) {
  const std::vector<NodeId> kept = separate_outputs(graph);
  const Grouping grouping = group_nodes(graph, kept, enabled);
  std::vector<Kernel> kernels;
  kernels.reserve(grouping.groups.size());
  for (const Group& group : grouping.groups) {
    kernels.push_back(describe_group(graph, grouping.stored, group));
  }
  return {std::move(graph), std::move(kernels)};
}

std::string to_string(const Program& program) {
  std::string text;
  for (const Kernel& kernel : program.kernels) {
    text += kernel.beside_previous ? "# in the same launch, nodes" : "# nodes";
    for (const std::string& name : kernel.names) text += cat(' ', quote(name));
    text += "\n# parameters";
    for (const Parameter& parameter : kernel.parameters) text += cat(" %", parameter.node);
    text += cat('\n', kernel, '\n');
  }
  return text;
}

}  // namespace detc
