#include "opt/fusion/fusion.h"

#include <set>

#include "opt/fusion/aliases.h"
#include "opt/fusion/describe.h"
#include "opt/fusion/names.h"
#include "support/text.h"

namespace detc {
namespace {

/// Gives each output a computed node of its own, and returns the nodes that must be stored.
std::set<NodeId> separate_outputs(Graph& graph) {
  std::set<NodeId> kept;
  for (size_t i = 0; i < graph.results.size(); ++i) {
    NodeId& result = graph.results[i];
    const Op op = graph.nodes[result].op;
    if (op == Op::Input || op == Op::Constant || kept.contains(result)) {
      result = append_copy(graph, result);
    }
    kept.insert(result);
  }
  return kept;
}

}  // namespace

NodeId append_copy(Graph& graph, NodeId source) {
  graph.nodes.push_back({Op::Reshape, graph.nodes[source].type, {source}});
  return NodeId(graph.nodes.size()) - 1;
}

Aliases aliases_of(const Graph& graph) {
  std::map<std::string_view, int64_t> inputs;
  for (const InputSpec& input : graph.inputs) inputs.emplace(input.name, std::ssize(inputs));
  Aliases aliases;
  for (int64_t i = 0; i < std::ssize(graph.outputs); ++i) {
    if (const auto& alias = graph.outputs[i].alias) aliases[i] = inputs.at(*alias);
  }
  return aliases;
}

std::set<NodeId> aliased_nodes(const Program& program) {
  std::set<NodeId> nodes;
  for (const auto& [output, input] : aliases_of(program.graph)) {
    nodes.insert(program.graph.results[output]);
  }
  for (const auto& [node, home] : program.homes) {
    if (nodes.contains(home)) nodes.insert(node);
  }
  return nodes;
}

Program fuse(Graph graph, bool enabled) {
  std::set<NodeId> kept = separate_outputs(graph);
  const std::vector<Succession> successions = find_successions(graph, kept);
  const Grouping grouping = group_nodes(graph, {kept.begin(), kept.end()}, enabled);
  prune_names(graph, grouping.stored);
  SurplusNames surplus(graph);
  std::vector<Kernel> kernels;
  kernels.reserve(grouping.groups.size());
  for (const Group& group : grouping.groups) {
    kernels.push_back(describe_group(graph, grouping.stored, group));
    surplus.restore(kernels.back().names);
  }
  Program program{std::move(graph), std::move(kernels)};
  honour_aliases(program, grouping, successions);
  return program;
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
