#include "opt/independence/independence.h"

#include <algorithm>

#include "opt/independence/solver.h"

namespace detc {
namespace {

using independence::Cause;
using independence::Dimension;
using independence::Flow;

Culprit culprit_of(const Graph& graph, const Cause& cause) {
  if (cause.control != kTopLevel) return {graph.control[cause.control].name, cause.reason};
  const Node& node = graph.nodes[cause.node];
  if (node.op == Op::Input) {
    return {graph.inputs[node.get<InputAttributes>().index].name, cause.reason};
  }
  return {node.names.empty() ? to_string(node.op) : node.names[0], cause.reason};
}

/// Whether a caller can tell the slices apart: each is one block of one axis.
bool has_slices(const Shape& shape, const Flow& flow, const Dimension& dim) {
  const Dims axes = dim.axes_of(shape);
  if (axes.size() != 1) return false;
  const std::optional<Size> share = dim.share_of(shape[axes[0]]);
  return share && (!flow.layout || flow.layout->inner == *share);
}

/// Where a dimension stands in the inputs.
struct InputAxes {
  bool leads_some = false;
  bool leads_all = true;
  bool is_inner = false;

  InputAxes(const Graph& graph, const Dimension& dim) {
    for (const InputSpec& input : graph.inputs) {
      const Shape shape = type_of(input, graph.ranges).shape;
      if (shape.empty()) continue;
      const bool leads = shape[0] == dim.count();
      leads_some = leads_some || leads;
      leads_all = leads_all && leads;
      is_inner = is_inner || (!leads && std::ranges::count(shape, dim.count()) > 0);
    }
  }

  /// The features of `x [rows, features]` also lead `scale [features]`, and are no batch.
  bool is_batch_of(const Shape& output, Op mixer, const Dimension& dim) const {
    if (mixer == Op::Gather || mixer == Op::Scatter) return leads_some && leads_all;
    return leads_some && (!is_inner || dim.is_in(output[0]));
  }
};

}  // namespace

std::optional<Dependence> find_dependence(const Graph& graph, const std::string& dim) {
  const Dimension dimension(dim, graph.ranges.at(dim));
  std::vector<Flow> flows = independence::solve_flows(graph, dimension);
  const InputAxes inputs(graph, dimension);
  Cause mixing, mixing_of_rows, doubt;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (graph.outputs[i].tap) continue;
    const NodeId id = graph.results[i];
    const Shape& shape = graph.nodes[id].type.shape;
    Flow& flow = flows[id];
    flow.give_up_forms();
    mixing.keep_first(flow.mixing);
    doubt.keep_first(flow.doubt);
    if (has_slices(shape, flow, dimension)) {
      if (flow.mixing && inputs.is_batch_of(shape, graph.nodes[flow.mixing.node].op, dimension)) {
        mixing_of_rows.keep_first(flow.mixing);
      }
    } else if (!dimension.axes_of(shape).empty()) {
      doubt.keep_first({id, "the output has no axis that is made of whole slices"});
    }
  }
  if (!mixing && !doubt) return std::nullopt;
  Dependence dependence{culprit_of(graph, mixing ? mixing : doubt), static_cast<bool>(mixing)};
  const bool counts_turns = std::ranges::any_of(
      graph.control.regions, [&](const Region& region) { return dimension.is_in(region.count); });
  if (mixing_of_rows && !counts_turns) dependence.mixes_batch = culprit_of(graph, mixing_of_rows);
  return dependence;
}

}  // namespace detc
