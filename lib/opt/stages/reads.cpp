#include "opt/stages/reads.h"

#include <algorithm>

#include "opt/rewrite/decodes.h"

namespace detc {
namespace {

using Kind = Nest::Item::Kind;

/// Bounds the work that each stage repeats, and the recursion that copies it.
constexpr int kLongestFloatingChain = 64;

bool is_free(const Graph& graph, const Node& node) {
  if (node.op == Op::Convert)
    return size_of(node.type.dtype) > size_of(graph.nodes[node.operands[0]].type.dtype);
  return node.op == Op::Constant || node.op == Op::Size || node.op == Op::Iota ||
         (node.op >= Op::Reshape && node.op <= Op::Window);
}

}  // namespace

void Reads::add(const Reads& other) {
  nodes.insert(other.nodes.begin(), other.nodes.end());
  dims.insert(other.dims.begin(), other.dims.end());
}

ReadsTable::ReadsTable(const Graph& graph, const Nest& nest)
    : graph_(graph), nest_(nest), depths_(graph.nodes.size()) {
  const std::vector<bool> decodes = find_decodes(graph);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const bool is_counting = is_elementwise(node.op) && !is_float(node.type.dtype);
    if (!nest.live_nodes()[id] || (!is_counting && !decodes[id] && !is_free(graph, node))) continue;
    Reads reads = of_operands(id);
    if (!is_free(graph, node) && !reads.nodes.empty()) continue;
    int depth = 0;
    for (const NodeId operand : node.operands) depth = std::max(depth, depths_[operand]);
    if (depth == kLongestFloatingChain) continue;
    depths_[id] = depth + 1;
    floating_[id] = std::move(reads);
  }
}

NodeId ReadsTable::unreshaped(NodeId id) const {
  for (; floats(id) && graph_.nodes[id].op == Op::Reshape; id = graph_.nodes[id].operands[0]) {
    if (!same_bytes(graph_.nodes[id].type, graph_.nodes[graph_.nodes[id].operands[0]].type)) break;
  }
  return id;
}

Reads ReadsTable::of_value(NodeId id) const { return floats(id) ? floating_.at(id) : Reads{{id}}; }

Reads ReadsTable::of_operands(NodeId id) const {
  Reads reads;
  for (const NodeId operand : graph_.nodes[id].operands) reads.add(of_value(operand));
  for (std::string& dim : nest_.found_in({Kind::Node, id})) reads.dims.insert(std::move(dim));
  return reads;
}

Nest::Item ReadsTable::giver(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (!is_exit(node.op)) return {Kind::Node, id};
  return {Kind::Control, nest_.control_of(node.get<ExitAttributes>().region)};
}

Reads ReadsTable::before(const Nest::Item& item) const {
  Reads reads;
  if (item.kind == Kind::Node && graph_.nodes[item.id].op == Op::Measure)
    return of_operands(item.id);
  if (item.kind != Kind::Control) return reads;
  for (const NodeId exit : nest_.exits(item.id)) {
    const Node& node = graph_.nodes[exit];
    if (node.op == Op::Final) reads.add(of_value(graph_.nodes[node.operands[0]].operands[0]));
  }
  return reads;
}

const Reads& ReadsTable::of_item(const Nest::Item& item) {
  if (const auto known = items_.find(item); known != items_.end()) return known->second;
  Reads reads;
  if (item.kind == Kind::Control) {
    reads = of_control(item.id);
  } else if (item.kind == Kind::Guard) {
    for (std::string& dim : nest_.found_in(item)) reads.dims.insert(std::move(dim));
  } else if (graph_.nodes[item.id].op != Op::Measure && !floats(item.id)) {
    reads = of_operands(item.id);
  }
  return items_[item] = std::move(reads);
}

Reads ReadsTable::of_control(RegionId id) {
  const ControlFlow& control = graph_.control;
  Reads reads;
  const auto add_size = [&](const Size& size) {
    for (std::string& dim : control.found_in(size)) reads.dims.insert(std::move(dim));
  };
  add_size(control[id].condition);
  add_size(control[id].count);
  const RegionId last = control[id].is_loop() ? id : id + 1;
  for (RegionId region = id; region <= last; ++region) {
    for (const Nest::Item& item : nest_.items(region)) {
      reads.add(of_item(item));
      reads.add(before(item));
    }
    for (const DimFlow& flow : nest_.flows(region)) {
      add_size(flow.first);
      add_size(flow.next);
    }
  }
  for (const NodeId exit : nest_.exits(id)) reads.add(of_operands(exit));
  const auto is_inside = [&](RegionId region) {
    return control.encloses(id, region) || control.encloses(last, region);
  };
  std::erase_if(reads.nodes, [&](NodeId node) { return is_inside(graph_.nodes[node].region); });
  std::erase_if(reads.dims,
                [&](const std::string& dim) { return is_inside(control.homes.at(dim)); });
  return reads;
}

}  // namespace detc
