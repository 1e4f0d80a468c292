#include "opt/fusion/aliases.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "opt/fusion/describe.h"
#include "opt/fusion/in_place.h"
#include "support/error.h"

namespace detc {
namespace {

constexpr NodeId kNoNode = -1;

bool is_update(Op op) { return op == Op::DynamicUpdateSlice || is_scatter(op); }

/// Stops at one whose sizes are only required to agree.
NodeId skip_reshapes(const Graph& graph, NodeId id) {
  const auto keeps_size = [&](const Node& node) {
    return node.op == Op::Reshape &&
           node.type.elements() == graph.nodes[node.operands[0]].type.elements();
  };
  while (keeps_size(graph.nodes[id])) id = graph.nodes[id].operands[0];
  return id;
}

/// The value that an update changes.
NodeId base_of(const Graph& graph, NodeId update) {
  return skip_reshapes(graph, graph.nodes[update].operands[0]);
}

/// For each node, whether computing it where it is used might read a buffer that is updated.
std::vector<bool> find_exposed(const Graph& graph, const std::set<NodeId>& aliased_inputs) {
  std::vector<bool> exposed;
  for (const Node& node : graph.nodes) {
    const bool inherits = !is_hero(node.op) && std::ranges::any_of(node.operands, [&](NodeId id) {
      return exposed[id];
    });
    exposed.push_back(inherits || is_update(node.op) ||
                      aliased_inputs.contains(NodeId(exposed.size())));
  }
  return exposed;
}

/// Whether a node is a part of an output that is written whole, and so can be read from there.
bool views_a_result(const Graph& graph, NodeId id, const std::set<NodeId>& results) {
  while (graph.nodes[id].op == Op::Reshape || graph.nodes[id].op == Op::Slice)
    id = graph.nodes[id].operands[0];
  return results.contains(id) && !is_update(graph.nodes[id].op);
}

/// The input and the updates that lead from it to `result`, or nothing if there are none such.
std::vector<NodeId> trace_updates(const Graph& graph, NodeId input, NodeId result,
                                  const std::set<NodeId>& kept) {
  std::vector<NodeId> values;
  NodeId id = skip_reshapes(graph, result);
  for (; is_update(graph.nodes[id].op) && (id == result || !kept.contains(id));
       id = base_of(graph, id)) {
    values.push_back(id);
  }
  if (id != input || values.empty()) return {};
  values.push_back(input);
  std::ranges::reverse(values);
  return values;
}

bool reads(const Kernel& kernel, NodeId node) {
  return std::ranges::count(kernel.parameters, node, &Parameter::node) > 0;
}

class AliasPlacer {
 public:
  AliasPlacer(Program& program, const Grouping& grouping)
      : program_(program),
        graph_(program.graph),
        grouping_(grouping),
        writers_(graph_.nodes.size()),
        readers_(graph_.nodes.size()) {
    for (size_t kernel = 0; kernel < program.kernels.size(); ++kernel) {
      for (const Parameter& parameter : program.kernels[kernel].parameters) {
        (parameter.writes ? writers_ : readers_)[parameter.node].push_back(kernel);
      }
    }
  }

  void run(const std::vector<Succession>& successions) && {
    for (const Succession& succession : successions) try_in_place(succession);
    std::vector<size_t> order = find_order();
    // Giving up an update costs a copy of all that it leaves alone, so those go last.
    for (const bool updates_too : {false, true}) {
      if (order.size() == program_.kernels.size()) break;
      give_up_all_but(order, updates_too);
      order = find_order();
    }
    DETC_ASSERT(order.size() == program_.kernels.size());
    rewrite(order);
    for (const Succession& succession : successions) {
      if (placed_.contains(succession.output)) continue;
      NodeId& result = graph_.results[succession.output];
      result = add_copy(result, program_.kernels);
    }
  }

 private:
  struct Placed {
    std::vector<NodeId> values;
    /// The kernels that change, by their numbers. Each expects the value before its own.
    std::map<size_t, Kernel> kernels;
  };

  std::optional<Kernel> overwriting(size_t number, NodeId old) const {
    Group group = grouping_.groups[number];
    if (graph_.nodes[group.root].op != Op::DynamicUpdateSlice || !group.heroes.empty() ||
        base_of(graph_, group.root) != old) {
      return in_place_of(program_.kernels[number], old);
    }
    group.update_only = true;
    Kernel kernel = describe_group(graph_, grouping_.stored, group);
    kernel.names = program_.kernels[number].names;
    return reads(kernel, old) ? std::nullopt : std::optional(std::move(kernel));
  }

  void try_in_place(const Succession& succession) {
    Placed placed{succession.values};
    for (size_t turn = 1; turn < placed.values.size(); ++turn) {
      const NodeId old = placed.values[turn - 1];
      for (const size_t writer : writers_[placed.values[turn]]) {
        if (!reads(program_.kernels[writer], old)) continue;
        std::optional<Kernel> kernel = overwriting(writer, old);
        if (!kernel) return;
        placed.kernels[writer] = *std::move(kernel);
      }
    }
    placed_[succession.output] = std::move(placed);
  }

  /// For each kernel, those that must come after it.
  std::vector<std::vector<size_t>> find_successors() const {
    std::vector<std::vector<size_t>> successors(program_.kernels.size());
    const auto order = [&](const std::vector<size_t>& earlier, const std::vector<size_t>& later) {
      for (const size_t first : earlier) {
        std::ranges::remove_copy(later, std::back_inserter(successors[first]), first);
      }
    };
    for (size_t node = 0; node < writers_.size(); ++node) order(writers_[node], readers_[node]);
    for (const auto& [output, placed] : placed_) {
      for (size_t turn = 1; turn < placed.values.size(); ++turn) {
        const NodeId old = placed.values[turn - 1];
        if (old == kNoNode) continue;
        order(readers_[old], writers_[placed.values[turn]]);
        order(writers_[old], writers_[placed.values[turn]]);
      }
    }
    return successors;
  }

  /// As near to the given order as can be. It leaves out the kernels in or after a cycle.
  std::vector<size_t> find_order() const {
    const std::vector<std::vector<size_t>> successors = find_successors();
    std::vector<int64_t> awaited(successors.size());
    for (const std::vector<size_t>& later : successors) {
      for (const size_t kernel : later) ++awaited[kernel];
    }
    std::set<size_t> ready;
    for (size_t kernel = 0; kernel < awaited.size(); ++kernel) {
      if (awaited[kernel] == 0) ready.insert(kernel);
    }
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(ready.extract(ready.begin()).value());
      for (const size_t kernel : successors[order.back()]) {
        if (--awaited[kernel] == 0) ready.insert(kernel);
      }
    }
    return order;
  }

  void give_up_all_but(const std::vector<size_t>& order, bool updates_too) {
    const std::set<size_t> ordered(order.begin(), order.end());
    std::erase_if(placed_, [&](const auto& entry) {
      const NodeId result = entry.second.values.back();
      return (updates_too || !is_update(graph_.nodes[result].op)) &&
             !std::ranges::all_of(writers_[result],
                                  [&](size_t kernel) { return ordered.contains(kernel); });
    });
  }

  /// Appends a node and a kernel that copy `source`, which is stored.
  NodeId add_copy(NodeId source, std::vector<Kernel>& kernels) {
    const NodeId copy = append_copy(graph_, source);
    if (graph_.nodes[copy].type.elements() != 0) {
      kernels.push_back(describe_group(graph_, grouping_.stored, {copy}));
    }
    return copy;
  }

  void rewrite(const std::vector<size_t>& order) {
    std::map<size_t, const Placed*> needs_input;
    for (auto& [output, placed] : placed_) {
      for (size_t turn = 1; turn + 1 < placed.values.size(); ++turn) {
        program_.homes[placed.values[turn]] = placed.values.back();
      }
      for (auto& [number, kernel] : placed.kernels) {
        if (kernel.parameters[0].node == placed.values[1]) needs_input[number] = &placed;
        program_.kernels[number] = std::move(kernel);
      }
    }
    std::vector<Kernel> kernels;
    for (const size_t number : order) {
      if (const auto found = needs_input.find(number); found != needs_input.end()) {
        const std::vector<NodeId>& values = found->second->values;
        program_.homes[add_copy(values.front(), kernels)] = values.back();
        kernels.back().alias_copy = true;
      }
      kernels.push_back(std::move(program_.kernels[number]));
    }
    program_.kernels = std::move(kernels);
  }

  Program& program_;
  Graph& graph_;
  const Grouping& grouping_;
  /// For each node, the kernels as they were given.
  std::vector<std::vector<size_t>> writers_, readers_;
  /// By output.
  std::map<int64_t, Placed> placed_;
};

}  // namespace

std::vector<Succession> find_successions(Graph& graph, std::set<NodeId>& kept) {
  std::vector<NodeId> inputs(graph.inputs.size(), kNoNode);
  for (NodeId id = 0; id < NodeId(graph.nodes.size()); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op == Op::Input) inputs[node.get<InputAttributes>().index] = id;
  }
  const Aliases aliases = aliases_of(graph);
  std::set<NodeId> aliased_inputs;
  for (const auto& [output, input] : aliases) aliased_inputs.insert(inputs[input]);
  const std::vector<bool> exposed = find_exposed(graph, aliased_inputs);

  std::vector<Succession> successions;
  const std::set<NodeId> results = kept;
  std::set<NodeId> operands;
  for (const auto& [output, input] : aliases) {
    NodeId& result = graph.results[output];
    const std::vector<NodeId> values = trace_updates(graph, inputs[input], result, kept);
    successions.push_back({output, values.empty() ? std::vector{inputs[input], result} : values});
    if (values.empty()) continue;
    if (values.back() != result) {  // The update has the bytes of its reshape.
      std::ranges::copy(graph.nodes[result].names,
                        std::back_inserter(graph.nodes[values.back()].names));
      kept.erase(std::exchange(result, values.back()));
    }
    for (const NodeId update : std::span(values).subspan(1)) {
      kept.insert(update);
      for (const NodeId operand : std::span(graph.nodes[update].operands).subspan(1)) {
        if (exposed[operand] && !views_a_result(graph, operand, results)) operands.insert(operand);
      }
    }
  }
  kept.merge(operands);
  return successions;
}

void honour_aliases(Program& program, const Grouping& grouping,
                    const std::vector<Succession>& successions) {
  if (!successions.empty()) AliasPlacer(program, grouping).run(successions);
}

}  // namespace detc
