#include "opt/rewrite/rewrite.h"

#include "opt/rewrite/dead_code.h"
#include "support/error.h"

namespace detc {

Graph rewrite(const Graph& graph, const Rule& rule, const Appendix& appendix) {
  Builder builder(graph.precision, graph.ranges, graph.requirements);
  builder.control() = graph.control;
  std::vector<Value> inputs;
  inputs.reserve(graph.inputs.size());
  for (const InputSpec& spec : graph.inputs) {
    builder.set_names({spec.name});
    inputs.push_back(builder.input(spec));
  }

  const std::vector<bool> live = live_nodes(graph);
  std::vector<Value> rewritten(graph.nodes.size());
  std::vector<Value> operands;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (!live[id]) continue;
    const Node& node = graph.nodes[id];
    operands.clear();
    for (NodeId operand : node.operands) operands.push_back(rewritten[operand]);
    builder.set_names(node.names);
    builder.set_region(node.region);
    const Value copy = node.op == Op::Input
                           ? inputs[node.get<InputAttributes>().index]
                           : builder.add(node.op, node.type, operands, node.attributes);
    const Value replacement = rule(copy).value_or(copy);
    DETC_ASSERT(replacement.type() == node.type);
    if (replacement.id() < copy.id() && replacement.op() != Op::Input) {
      builder.add_names(replacement, node.names);
    }
    rewritten[id] = replacement;
  }

  builder.set_region(kTopLevel);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    builder.output(graph.outputs[i].name, rewritten[graph.results[i]], graph.outputs[i].alias);
  }
  if (appendix) appendix(builder, inputs);
  Graph result = std::move(builder).finish(graph.name, graph.dims);
  result.checks = graph.checks;
  drop_dead_nodes(result);
  return result;
}

}  // namespace detc
