#include "frontend/interpreter/specialize.h"

#include "support/error.h"

namespace detc {
namespace {

void check_sizes(const Graph& graph, const DimValues& sizes) {
  for (const auto& [name, range] : graph.ranges) {
    const auto size = sizes.find(name);
    if (size == sizes.end()) fail("the dimension ", quote(name), " has no size");
    if (size->second >= range.low && size->second <= range.high) continue;
    fail("the dimension ", quote(name), " is ", size->second, ", outside its range ", range.low,
         "..", range.high);
  }
  for (const Requirement& requirement : graph.requirements) {
    if (requirement.holds.evaluate(sizes) == 0) fail(requirement_failure(requirement, sizes));
  }
}

}  // namespace

void fix_sizes(Node& node, const DimValues& sizes) {
  for_each_size(node, [&](Size& size) { size = size.at(sizes); });
  if (auto* check = std::get_if<CheckSpec>(&node.attributes); check != nullptr && check->formulas) {
    check->low = static_cast<long double>(check->formulas->low.evaluate(sizes));
    check->high = static_cast<long double>(check->formulas->high.evaluate(sizes));
    check->formulas.reset();
  }
  if (node.op != Op::Size) return;
  Tensor number(node.type.fixed());
  number.set_bits(0, node.get<SizeAttributes>().size.fixed());
  node.op = Op::Constant;
  node.attributes = std::move(number);
}

Graph specialize(const Graph& graph, const DimValues& sizes) {
  check_sizes(graph, sizes);
  Graph fixed = graph;
  for (const auto& [name, range] : graph.ranges) fixed.dims[name] = sizes.at(name);
  fixed.ranges.clear();
  fixed.requirements.clear();
  for (InputSpec& input : fixed.inputs) input = input.at(sizes);
  for (OutputSpec& output : fixed.outputs) output = output.at(sizes);
  // `checks` stay as they are: they say how the nodes encode the check state.
  if (!graph.control.empty()) return fixed;
  for (Node& node : fixed.nodes) fix_sizes(node, sizes);
  return fixed;
}

}  // namespace detc
