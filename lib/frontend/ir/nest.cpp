#include "frontend/ir/nest.h"

#include <algorithm>
#include <deque>

#include "support/error.h"

namespace detc {
namespace {

using Item = Nest::Item;
using Kind = Item::Kind;

/// Of every found dimension, needed or not.
std::map<std::string, Item> find_setters(const Graph& graph) {
  std::map<std::string, Item> setters;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op == Op::Measure) setters[node.get<MeasureAttributes>().dim] = {Kind::Node, id};
  }
  for (RegionId id = 0; id < std::ssize(graph.control.regions); ++id) {
    const Region& region = graph.control[id];
    if (region.is_loop()) setters[region.turn] = {Kind::Control, id};
    for (const DimFlow& flow : region.flows) setters.try_emplace(flow.dim, Item{Kind::Control, id});
  }
  return setters;
}

}  // namespace

Nest::Nest(const Graph& graph)
    : graph_(graph),
      live_(graph.nodes.size()),
      live_controls_(graph.control.regions.size()),
      items_(graph.control.regions.size() + 1),
      exits_(graph.control.regions.size()) {
  mark_live();
  order_items();
  place_guards();
}

RegionId Nest::control_of(RegionId region) const {
  return graph_.control[region].kind == Region::Kind::Else ? region - 1 : region;
}

std::vector<DimFlow> Nest::flows(RegionId region) const {
  std::vector<DimFlow> flows = graph_.control[region].flows;
  std::erase_if(flows, [&](const DimFlow& flow) { return !setters_.contains(flow.dim); });
  return flows;
}

std::vector<std::string> Nest::found_in(const Item& item) const {
  std::vector<std::string> names;
  if (item.kind == Kind::Guard) {
    names = graph_.control.guards[item.id].requirement.holds.names();
  } else if (item.kind == Kind::Node && !graph_.control.found.empty()) {
    std::ranges::copy(dims_of(graph_.nodes[item.id]), std::back_inserter(names));
  }
  std::erase_if(names,
                [&](const std::string& name) { return !graph_.control.found.contains(name); });
  return names;
}

void Nest::mark_live() {
  const ControlFlow& control = graph_.control;
  const std::map<std::string, Item> setters = find_setters(graph_);
  std::map<NodeId, NodeId> finals;
  for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
    if (graph_.nodes[id].op == Op::Final) finals[graph_.nodes[id].operands[0]] = id;
  }

  std::vector<NodeId> nodes = graph_.results;
  std::vector<std::string> dims;
  const auto need_size = [&](const Size& size) {
    std::ranges::move(control.found_in(size), std::back_inserter(dims));
  };
  const auto need_control = [&](RegionId id) {
    if (live_controls_[id]) return;
    live_controls_[id] = true;
    need_size(control[id].condition);
    need_size(control[id].count);
    if (control[id].is_loop()) dims.push_back(control[id].turn);
  };
  const auto need_dim = [&](const std::string& dim) {
    const Item setter = setters.at(dim);
    if (!setters_.emplace(dim, setter).second) return;
    if (setter.kind == Kind::Node) return nodes.push_back(setter.id);
    need_control(setter.id);
    for (RegionId id = setter.id; id <= setter.id + (control[setter.id].is_loop() ? 0 : 1); ++id) {
      for (const DimFlow& flow : control[id].flows) {
        if (flow.dim != dim) continue;
        need_size(flow.first);
        need_size(flow.next);
      }
    }
  };
  const auto need_node = [&](NodeId id) {
    if (live_[id]) return;
    live_[id] = true;
    const Node& node = graph_.nodes[id];
    nodes.insert(nodes.end(), node.operands.begin(), node.operands.end());
    std::ranges::move(found_in({Kind::Node, id}), std::back_inserter(dims));
    if (node.op == Op::Carried) nodes.push_back(finals.at(id));
    if (is_exit(node.op)) need_control(control_of(node.get<ExitAttributes>().region));
  };
  const auto pop = [](auto& stack) {
    auto top = std::move(stack.back());
    stack.pop_back();
    return top;
  };
  while (!nodes.empty() || !dims.empty())
    nodes.empty() ? need_dim(pop(dims)) : need_node(pop(nodes));
}

// All that a control reads was made before anything that reads the control. So nodes keep their
// order, and a control goes, with its earlier siblings, before the first node that needs it.
void Nest::order_items() {
  const ControlFlow& control = graph_.control;
  std::vector<std::deque<RegionId>> waiting(items_.size());
  for (RegionId id = 0; id < std::ssize(control.regions); ++id) {
    if (live_controls_[id]) waiting[control[id].parent + 1].push_back(id);
  }
  const auto place_through = [&](RegionId parent, RegionId last) {
    for (auto& queue = waiting[parent + 1]; !queue.empty() && queue.front() <= last;
         queue.pop_front()) {
      items_[parent + 1].push_back({Kind::Control, queue.front()});
    }
  };
  for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
    const Node& node = graph_.nodes[id];
    if (!live_[id] || node.op == Op::Carried) continue;
    if (is_exit(node.op)) {
      const RegionId owner = control_of(node.get<ExitAttributes>().region);
      exits_[owner].push_back(id);
      place_through(node.region, owner);
      continue;
    }
    for (const std::string& dim : found_in({Kind::Node, id})) {
      const Item setter = setters_.at(dim);
      if (setter.kind == Kind::Control && control[setter.id].parent == node.region)
        place_through(node.region, setter.id);
    }
    items_[node.region + 1].push_back({Kind::Node, id});
  }
  for (RegionId id = kTopLevel; id < std::ssize(control.regions); ++id)
    place_through(id, INT32_MAX);
}

void Nest::place_guards() {
  const std::vector<Guard>& guards = graph_.control.guards;
  std::map<RegionId, std::vector<Item>> by_region;
  for (int32_t id = 0; id < std::ssize(guards); ++id) {
    const RegionId region = guards[id].region;
    const auto is_needed = [&](const std::string& dim) { return setters_.contains(dim); };
    if ((region == kTopLevel || live_controls_[control_of(region)]) &&
        std::ranges::all_of(found_in({Kind::Guard, id}), is_needed)) {
      by_region[region].push_back({Kind::Guard, id});
    }
  }
  for (const auto& [region, own] : by_region) {
    std::vector<Item>& items = items_[region + 1];
    std::map<Item, size_t> places;
    for (size_t place = 0; place < items.size(); ++place) places[items[place]] = place;
    // For each number of items, the guards that come after so many.
    std::vector<std::vector<Item>> after(items.size() + 1);
    for (const Item& guard : own) {
      size_t count = 0;
      for (const std::string& dim : found_in(guard)) {
        if (const auto place = places.find(setters_.at(dim)); place != places.end())
          count = std::max(count, place->second + 1);
      }
      after[count].push_back(guard);
    }
    std::vector<Item> merged = after[0];
    for (size_t place = 0; place < items.size(); ++place) {
      merged.push_back(items[place]);
      merged.insert(merged.end(), after[place + 1].begin(), after[place + 1].end());
    }
    items = std::move(merged);
  }
}

}  // namespace detc
