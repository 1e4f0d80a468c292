#include "opt/stages/stages.h"

#include <algorithm>
#include <array>
#include <utility>

#include "frontend/ir/checks.h"
#include "opt/rewrite/dead_code.h"
#include "opt/stages/slots.h"

namespace detc {
namespace {

using Kind = Nest::Item::Kind;

/// What a block must do besides running its items.
struct Duties {
  std::vector<Destination> destinations;
  /// A loop's Stacked nodes, each of which gets a row.
  std::vector<NodeId> stacks;
  /// What later blocks read.
  Reads kept;
  /// The inputs whose ranges its first stage checks.
  std::vector<NodeId> checked;
};

/// Gives every input a node, since one that nothing reads may still be checked or aliased.
std::vector<NodeId> input_nodes(Graph& graph) {
  std::vector<NodeId> nodes(graph.inputs.size(), -1);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (graph.nodes[id].op == Op::Input) nodes[graph.nodes[id].get<InputAttributes>().index] = id;
  }
  for (int64_t i = 0; i < std::ssize(nodes); ++i) {
    if (nodes[i] >= 0) continue;
    nodes[i] = NodeId(graph.nodes.size());
    graph.nodes.push_back(
        {Op::Input, type_of(graph.inputs[i], graph.ranges), {}, InputAttributes{i}});
  }
  return nodes;
}

class Splitter {
 public:
  Splitter(const Graph& graph, bool hoists)
      : graph_(graph), hoists_(hoists), nest_(graph), reads_(graph, nest_) {}

  StagedGraph split(const std::vector<NodeId>& inputs) && {
    Duties duties;
    std::map<std::string_view, NodeId> by_name;
    for (int64_t i = 0; i < std::ssize(inputs); ++i) {
      const InputSpec& input = graph_.inputs[i];
      slots_.locations[inputs[i]] = add_slot(Space::Input, i, inputs[i]);
      by_name[input.name] = inputs[i];
      if (check_of(input)) duties.checked.push_back(inputs[i]);
    }
    for (int64_t i = 0; i < std::ssize(graph_.outputs); ++i) {
      const std::optional<std::string>& alias = graph_.outputs[i].alias;
      duties.destinations.push_back({graph_.results[i],
                                     add_slot(Space::Output, i, graph_.results[i]),
                                     alias ? std::optional(by_name.at(*alias)) : std::nullopt});
    }
    staged_.steps = lower_block(nest_.items(kTopLevel), std::move(duties));
    staged_.slots = std::move(slots_.buffers);
    for (const auto& [dim, setter] : nest_.setters())
      staged_.found[dim] = graph_.control.found.at(dim);
    return std::move(staged_);
  }

 private:
  int64_t add_slot(Space space, int64_t index, NodeId id) {
    const int64_t slot = slots_.add();
    slots_.make_room(slot, graph_.nodes[id].type);
    slots_.buffers[slot].space = space;
    slots_.buffers[slot].index = index;
    return slot;
  }

  void add_stage(Steps& steps, Stage stage) {
    const int64_t number = std::ssize(staged_.stages);
    steps.push_back({step::Stage{number, number + 1}});
    staged_.stages.push_back(std::move(stage));
  }

  Steps lower_block(const Block& block, Duties duties) {
    Reads results;
    for (Destination& destination : duties.destinations) {
      destination.value = reads_.unreshaped(destination.value);
      results.add(reads_.of_value(destination.value));
    }
    for (const NodeId stack : duties.stacks)
      results.add(reads_.of_value(graph_.nodes[stack].operands[0]));
    BlockOrder order = order_block(graph_, nest_, reads_, block, results, duties.kept);
    for (const NodeId input : duties.checked) order.last_reads.emplace(input, 0);
    SlotChooser chooser(graph_, reads_, order, duties.destinations, slots_);

    Steps steps;
    for (const BlockOrder::Round& round : order.rounds) {
      for (const int32_t guard : round.guards)
        steps.push_back({graph_.control.guards[guard].requirement});
      const std::vector<Write> writes = choose_writes(order, round, duties, chooser);
      if (!writes.empty() || !duties.checked.empty()) {
        add_stage(steps, outline(graph_, reads_, slots_.locations, round.nodes, writes,
                                 std::exchange(duties.checked, {})));
      }
      int64_t time = round.stage_time;
      for (const Nest::Item& decision : round.decisions)
        lower_decision(steps, decision, chooser, ++time);
    }
    if (!chooser.last_copies().empty())
      add_stage(steps,
                outline_copies(graph_, reads_, chooser.last_sources(), chooser.last_copies()));
    return steps;
  }

  std::vector<Write> choose_writes(const BlockOrder& order, const BlockOrder::Round& round,
                                   const Duties& duties, SlotChooser& chooser) {
    const int64_t time = round.stage_time;
    std::vector<Write> writes;
    const auto add = [&](const std::optional<Write>& write) {
      if (write) writes.push_back(*write);
    };
    // Of a chain of updates, the last has the first choice.
    for (auto id = round.nodes.rbegin(); id != round.nodes.rend(); ++id) {
      if (order.last_read(*id) > time) add(chooser.store(*id, time));
    }
    if (&round == &order.rounds[order.result_round]) {
      for (const Destination& destination : duties.destinations)
        add(chooser.give(destination, time));
      for (const NodeId stack : duties.stacks) {
        writes.push_back({.value = graph_.nodes[stack].operands[0],
                          .slot = slots_.locations.at(stack),
                          .row_of = stack});
      }
    }
    for (const auto& [kind, id] : round.decisions) {
      if (kind == Kind::Node) {
        const int64_t slot = slots_.locations[id] = slots_.add();
        slots_.make_room(slot, graph_.nodes[id].type);
        writes.push_back({graph_.nodes[id].operands[0], slot});
        continue;
      }
      for (const NodeId exit : nest_.exits(id)) {
        if (graph_.nodes[exit].op == Op::Final) add(chooser.start_state(exit, time));
      }
    }
    return writes;
  }

  void lower_decision(Steps& steps, const Nest::Item& decision, SlotChooser& chooser,
                      int64_t time) {
    const int32_t id = decision.id;
    if (decision.kind == Kind::Node) {
      steps.push_back(
          {step::Measure{graph_.nodes[id].get<MeasureAttributes>().dim, slots_.locations.at(id)}});
    } else if (graph_.control[id].is_loop()) {
      set_flows(steps, id, &DimFlow::first);
      steps.push_back({lower_loop(id, chooser, time)});
    } else {
      steps.push_back({lower_branches(id, chooser, time)});
    }
  }

  void set_flows(Steps& steps, RegionId region, Size DimFlow::* which) const {
    step::Set set;
    for (const DimFlow& flow : nest_.flows(region))
      set.sizes.emplace_back(flow.dim, (flow.*which).formula());
    if (!set.sizes.empty()) steps.push_back({std::move(set)});
  }

  step::Loop lower_loop(RegionId id, SlotChooser& chooser, int64_t time) {
    Duties head, body;
    for (const NodeId exit : nest_.exits(id)) {
      const Node& node = graph_.nodes[exit];
      head.kept.add(reads_.of_value(node.operands.back()));
      if (node.op == Op::Final) {
        body.destinations.push_back(
            {node.operands[1], slots_.locations.at(exit), node.operands[0]});
        continue;
      }
      chooser.place_exit(exit, time);
      body.stacks.push_back(exit);
    }
    const LoopBlocks blocks =
        hoists_ ? hoist_invariants(graph_, nest_, reads_, id) : LoopBlocks{.body = nest_.items(id)};
    for (const Nest::Item& item : blocks.body) {
      head.kept.add(reads_.of_item(item));
      head.kept.add(reads_.before(item));
    }
    const Region& region = graph_.control[id];
    step::Loop loop{region.name, region.turn, region.count.formula(), region.condition.formula(),
                    graph_.control.ends_on_data(region)};
    loop.head = lower_block(blocks.head, std::move(head));
    loop.body = lower_block(blocks.body, std::move(body));
    set_flows(loop.body, id, &DimFlow::next);
    return loop;
  }

  step::If lower_branches(RegionId id, SlotChooser& chooser, int64_t time) {
    std::array<Duties, 2> duties;
    for (const NodeId exit : nest_.exits(id)) {
      const Node& node = graph_.nodes[exit];
      const std::optional<NodeId> handed = chooser.place_exit(exit, time);
      const RegionId first_side = node.get<ExitAttributes>().region - id;
      for (size_t i = 0; i < node.operands.size(); ++i) {
        duties[first_side + i].destinations.push_back(
            {node.operands[i], slots_.locations.at(exit), handed});
      }
    }
    step::If choice{graph_.control[id].name, graph_.control[id].condition.formula()};
    for (const int side : {0, 1}) {
      Steps& steps = side == 0 ? choice.then : choice.otherwise;
      steps = lower_block(nest_.items(id + side), std::move(duties[side]));
      set_flows(steps, id + side, &DimFlow::next);
    }
    return choice;
  }

  const Graph& graph_;
  bool hoists_;
  Nest nest_;
  ReadsTable reads_;
  Slots slots_;
  StagedGraph staged_;
};

}  // namespace

StagedGraph split_into_stages(Graph graph, bool hoists) {
  if (!graph.control.empty()) {
    drop_dead_nodes(graph);
    if (std::ranges::any_of(graph.nodes, is_control, &Node::op) || !Nest(graph).setters().empty()) {
      const std::vector<NodeId> inputs = input_nodes(graph);
      return Splitter(graph, hoists).split(inputs);
    }
    graph.control = {};
  }
  StagedGraph whole;
  whole.stages.push_back({std::move(graph)});
  return whole;
}

}  // namespace detc
