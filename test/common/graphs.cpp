#include "common/graphs.h"

#include <algorithm>
#include <sstream>

#include "frontend/json/reader.h"
#include "support/text.h"

namespace detc::test {
namespace {

/// "[2,min(n,4)]" as "[2, 'min(n,4)']".
std::string shape_json(std::string_view shape) {
  std::vector<std::string> sizes;
  std::string size;
  int depth = 0;
  for (const char letter : shape.substr(1)) {
    depth += (letter == '(') - (letter == ')');
    if (depth > 0 || (letter != ',' && letter != ']')) {
      size += letter;
    } else if (!size.empty()) {
      const bool is_plain = size[0] == '\'' || size.find_first_not_of("-.0123456789") == size.npos;
      sizes.push_back(is_plain ? size : cat('\'', size, '\''));
      size.clear();
    }
  }
  return cat('[', join(sizes), ']');
}

}  // namespace

std::string node(std::string_view name, std::string_view op, std::string_view inputs,
                 std::string_view attributes) {
  return cat("{'op': '", op,
             "', 'name': ", name.starts_with('[') ? cat(name) : cat('\'', name, '\''),
             ", 'inputs': [", inputs, ']', attributes.empty() ? "" : ", ", attributes, '}');
}

std::string constant(std::string_view name, std::string_view dtype, std::string_view value) {
  return cat("{'name': '", name, "', 'dtype': '", dtype, "', 'value': ", value, '}');
}

std::string function(std::string_view name, std::string_view inputs,
                     const std::vector<std::string>& nodes, std::string_view outputs,
                     std::string_view more) {
  return cat('\'', name, "': {'inputs': [", inputs, "], 'nodes': [", join(nodes), "], 'outputs': [",
             outputs, ']', more.empty() ? "" : ", ", more, '}');
}

Graph graph_of(std::string_view json, const DimChoices& dims, Precision precision) {
  std::string text(json);
  std::ranges::replace(text, '\'', '"');
  return parse_graph(text, dims, "graph.json", precision).graph;
}

std::string graph_text(std::string_view inputs, const std::vector<std::string>& entries,
                       std::string_view outputs) {
  std::vector<std::string> declared, nodes, constants, functions;
  std::istringstream words{std::string(inputs)};
  for (std::string name, type; words >> name >> type;) {
    const size_t shape = type.find('[');
    declared.push_back(cat("{'name': '", name, "', 'dtype': '", type.substr(0, shape),
                           "', 'shape': ", shape_json(type.substr(shape)), '}'));
  }
  for (const std::string& entry : entries) {
    auto& others = entry.starts_with('{') ? constants : functions;
    (entry.starts_with("{'op'") ? nodes : others).push_back(entry);
  }
  return cat("{'inputs': [", join(declared), "], 'constants': [", join(constants), "], 'nodes': [",
             join(nodes), "], 'outputs': [", outputs, ']',
             functions.empty() ? "" : cat(", 'functions': {", join(functions), '}'), '}');
}

std::string ops_of(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<Op> ops;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (!live[id] || node.op == Op::Input || node.op == Op::Constant) continue;
    const Node* source = node.op == Op::Broadcast ? &graph.nodes[node.operands[0]] : nullptr;
    if (source != nullptr && source->op == Op::Constant && source->type.elements() == 1) continue;
    ops.push_back(node.op);
  }
  return join(ops, " ");
}

}  // namespace detc::test
