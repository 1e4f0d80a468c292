#include "frontend/ir/verify_graph.h"

#include <algorithm>
#include <unordered_map>

#include "frontend/ir/verify_node.h"
#include "support/text.h"

namespace detc {
namespace {

std::string verify_nodes(const Graph& graph) {
  std::vector<bool> has_node(graph.inputs.size());
  std::vector<const ValueType*> types;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    types.clear();
    for (const NodeId operand : node.operands) {
      if (operand < 0 || operand >= id) return cat('%', id, ": operands come before their users");
      types.push_back(&graph.nodes[operand].type);
    }
    if (const std::string problem = verify(node, types); !problem.empty()) {
      return cat('%', id, " = ", problem);
    }
    if (node.op == Op::Check && !graph.checks.empty()) {
      return cat('%', id, ": no check is left once checks are lowered");
    }
    if (node.op != Op::Input) continue;
    const int64_t index = node.get<InputAttributes>().index;
    if (index < 0 || index >= std::ssize(graph.inputs) ||
        type_of(graph.inputs[index], graph.ranges) != node.type) {
      return cat('%', id, ": an input is listed, with its node's type");
    }
    if (has_node[index]) return cat('%', id, ": an input has one node at most");
    has_node[index] = true;
  }
  return {};
}

std::string verify_interface(const Graph& graph) {
  // The inputs that are not yet an output's alias.
  std::unordered_map<std::string_view, const InputSpec*> free;
  for (const InputSpec& input : graph.inputs) {
    if (free.emplace(input.name, &input).second) continue;
    return cat("input ", quote(input.name), ": inputs have different names");
  }
  if (graph.results.size() != graph.outputs.size()) return "each output has one result";
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const OutputSpec& output = graph.outputs[i];
    const NodeId result = graph.results[i];
    if (result < 0 || result >= std::ssize(graph.nodes) ||
        graph.nodes[result].type.high() != output.type ||
        graph.nodes[result].type.formulas() != output.sizes) {
      return cat("output ", quote(output.name), ": its result is a node of its type");
    }
    if (!output.alias) continue;
    const auto input = free.extract(*output.alias);
    if (!input || type_of(*input.mapped(), graph.ranges) != graph.nodes[result].type) {
      return cat("output ", quote(output.name),
                 ": its alias is an input of its type, which no other output has");
    }
  }
  return {};
}

std::string verify_check_state(const Graph& graph) {
  const auto is_state = [](const auto& spec) { return spec.name == kCheckState; };
  const int64_t wanted = graph.checks.empty() ? 0 : 1;
  if (std::ranges::count_if(graph.inputs, is_state) != wanted ||
      std::ranges::count_if(graph.outputs, is_state) != wanted) {
    return "there is a check state exactly if there are lowered checks";
  }
  if (graph.checks.empty()) return {};
  const OutputSpec& output = graph.outputs.back();
  if (!is_state(graph.inputs.back()) || !is_state(output) || output.alias != kCheckState ||
      output.type != TensorType{DType::U64, {std::ssize(graph.checks)}}) {
    return "the check state is the last input and output, in one buffer, with a u64 for each check";
  }
  return {};
}

}  // namespace

std::string verify(const Graph& graph) {
  for (const auto part : {verify_nodes, verify_interface, verify_check_state}) {
    if (std::string problem = part(graph); !problem.empty()) return problem;
  }
  return {};
}

}  // namespace detc
