#include "frontend/ir/verify/graph.h"

#include <algorithm>
#include <unordered_map>

#include "frontend/ir/verify/node.h"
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

/// Where operand `i` of a node is read.
RegionId place_of_operand(const Graph& graph, const Node& node, size_t i) {
  if (node.op == Op::Carried) return graph.control[node.region].parent;
  if (!is_exit(node.op)) return node.region;
  return node.get<ExitAttributes>().region + (node.op == Op::Joined ? RegionId(i) : 0);
}

std::string verify_regions(const Graph& graph) {
  const ControlFlow& control = graph.control;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.region >= std::ssize(control.regions)) return cat('%', id, ": its region is listed");
    if (node.op == Op::Carried && (node.region == kTopLevel || !control[node.region].is_loop())) {
      return cat('%', id, ": a carried value lies in a loop");
    }
    if (is_exit(node.op) && control[node.get<ExitAttributes>().region].parent != node.region) {
      return cat('%', id, ": an exit lies just outside its region");
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const RegionId source = graph.nodes[node.operands[i]].region;
      if (!control.encloses(source, place_of_operand(graph, node, i))) {
        return cat('%', id, ": only an exit reads a value of another region");
      }
    }
  }
  const auto is_inside = [&](NodeId id) { return graph.nodes[id].region != kTopLevel; };
  return std::ranges::any_of(graph.results, is_inside) ? "results are at the top level" : "";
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
  for (const auto part : {verify_nodes, verify_interface, verify_regions, verify_check_state}) {
    if (std::string problem = part(graph); !problem.empty()) return problem;
  }
  return {};
}

}  // namespace detc
