#include "frontend/control/lift.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "support/text.h"

namespace detc {
namespace {

/// How many rows a run of the region leaves.
Size rows_of(Graph& graph, RegionId id) {
  ControlFlow& control = graph.control;
  Region& region = control.regions[id];
  if (!region.is_loop()) return region.condition;
  Size turns = region.count * region.condition;
  if (control.is_set_in(id, region.condition)) {
    const auto counts_turns = [&](const DimFlow& flow) {
      return flow.first == 0 && flow.next == control.size_of(flow.dim) + 1 &&
             control.found.at(flow.dim).range.high >= region.count.high();
    };
    if (std::ranges::none_of(region.flows, counts_turns)) {
      const FoundDim dim{{0, std::max<int64_t>(region.count.high(), 1)},
                         cat("the number of turns of ", quote(region.name))};
      const std::string name = control.add_dim(region.name + ".turns", dim, id);
      region.flows.push_back({name, 0, control.size_of(name) + 1});
    }
    turns = control.size_of(std::ranges::find_if(region.flows, counts_turns)->dim);
  }
  return control.ends_on_data(region) ? min(turns, kLiftedTurns) : turns;
}

}  // namespace

std::optional<NodeId> lift(Graph& graph, NodeId id) {
  const size_t nodes = graph.nodes.size();
  for (RegionId region; (region = graph.nodes[id].region) != kTopLevel;) {
    const Node& row = graph.nodes[id];
    if (std::ranges::any_of(row.type.shape, [&](const Size& size) {
          return graph.control.is_set_in(region, size);
        })) {
      graph.nodes.resize(nodes);
      return std::nullopt;
    }
    Node stacked{
        Op::Stacked, {row.type.dtype, joined<Shape>({rows_of(graph, region)}, row.type.shape)},
        {id},        ExitAttributes{region},
        row.names,   graph.control[region].parent};
    id = NodeId(graph.nodes.size());
    graph.nodes.push_back(std::move(stacked));
  }
  return id;
}

}  // namespace detc
