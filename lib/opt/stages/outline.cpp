#include "opt/stages/outline.h"

#include "frontend/ir/axes.h"
#include "frontend/ir/builder.h"
#include "support/text.h"

namespace detc {
namespace {

/// The graph's ranges, and the found dimensions that the stage may meet.
DimRanges ranges_of_stage(const Graph& graph, const ReadsTable& table,
                          const std::vector<NodeId>& nodes, const std::vector<Write>& writes) {
  Reads reads{{nodes.begin(), nodes.end()}};
  for (const NodeId id : nodes) {
    for (const NodeId operand : graph.nodes[id].operands) reads.add(table.of_value(operand));
  }
  for (const Write& write : writes) {
    reads.add(table.of_value(write.value));
    if (write.replaces) reads.nodes.insert(*write.replaces);
    if (!write.row_of) continue;
    reads.nodes.insert(*write.row_of);
    reads.dims.insert(graph.control[graph.nodes[*write.row_of].get<ExitAttributes>().region].turn);
  }
  for (const NodeId id : reads.nodes) reads.dims.merge(dims_of(graph.nodes[id]));
  DimRanges ranges = graph.ranges;
  for (const std::string& dim : reads.dims) {
    const auto found = graph.control.found.find(dim);
    if (found != graph.control.found.end()) ranges.emplace(dim, found->second.range);
  }
  return ranges;
}

class Outliner {
 public:
  Outliner(const Graph& graph, const ReadsTable& reads, const Locations& locations,
           DimRanges ranges)
      : graph_(graph),
        reads_(reads),
        locations_(locations),
        builder_(graph.precision, std::move(ranges)) {}

  Value load(NodeId id, bool checks = false) {
    if (const auto known = values_.find(id); known != values_.end()) return known->second;
    const Node& node = graph_.nodes[id];
    if (!checks) return values_[id] = add_input(cat('%', id), node.type, locations_.at(id));
    InputSpec spec = graph_.inputs[node.get<InputAttributes>().index];
    return values_[id] = add_input(std::move(spec), locations_.at(id));
  }

  Value compute(NodeId id) {
    const Node& node = graph_.nodes[id];
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const NodeId operand : node.operands) operands.push_back(value(operand));
    builder_.set_names(node.names);
    return values_[id] = builder_.add(node.op, node.type, operands, node.attributes);
  }

  void write(const Write& write) {
    Value result = value(write.value);
    std::optional<Value> old;
    if (write.replaces) old = load(*write.replaces);
    if (write.row_of)
      old = add_input(cat('%', *write.row_of), room_for_rows(graph_, *write.row_of), write.slot);
    builder_.set_names(graph_.nodes[write.row_of.value_or(write.value)].names);
    if (write.row_of) result = with_row(*old, result, graph_.nodes[*write.row_of]);
    if (old) result = reshape(result, old->shape());
    builder_.output(
        cat('>', stage_.outputs.size()), result,
        old ? std::optional(input_names_[old->get<InputAttributes>().index]) : std::nullopt);
    stage_.outputs.push_back(write.slot);
  }

  Stage finish() && {
    stage_.graph = std::move(builder_).finish(graph_.name, graph_.dims);
    return std::move(stage_);
  }

 private:
  Value value(NodeId id) {
    return reads_.floats(id) && !values_.contains(id) ? compute(id) : load(id);
  }

  Value add_input(std::string name, const ValueType& type, int64_t slot) {
    return add_input({.name = std::move(name), .type = type.high(), .sizes = type.formulas()},
                     slot);
  }

  Value add_input(InputSpec spec, int64_t slot) {
    while (!taken_.insert(spec.name).second) spec.name += '%';
    input_names_.push_back(spec.name);
    stage_.inputs.push_back(slot);
    builder_.set_names({});
    return builder_.input(std::move(spec));
  }

  /// A turn that has no room leaves no row.
  Value with_row(Value rows, Value row, const Node& stacked) {
    const Region& loop = graph_.control[stacked.get<ExitAttributes>().region];
    const Size turn = graph_.control.size_of(loop.turn), room = rows.shape()[0];
    const bool always_fits = surely(loop.count <= room) || room == loop.count * loop.condition;
    Value update = reshape(row, with_entry(rows.shape(), 0, 1));
    if (!always_fits) update = slice_axis(update, 0, 0, (turn < room).indicator());
    std::vector<Value> operands = {rows, update, builder_.size(turn)};
    operands.resize(2 + rows.rank(), builder_.size(0));
    return builder_.add(Op::DynamicUpdateSlice, rows.type(), operands);
  }

  const Graph& graph_;
  const ReadsTable& reads_;
  const Locations& locations_;
  Builder builder_;
  std::map<NodeId, Value> values_;
  std::vector<std::string> input_names_;
  std::set<std::string> taken_;
  Stage stage_;
};

}  // namespace

ValueType room_for_rows(const Graph& graph, NodeId stacked) {
  const Node& node = graph.nodes[stacked];
  ValueType type = node.type;
  if (graph.control.is_set_in(node.get<ExitAttributes>().region, type.shape[0]))
    type.shape[0] = type.shape[0].high();
  return type;
}

Stage outline(const Graph& graph, const ReadsTable& reads, const Locations& locations,
              const std::vector<NodeId>& nodes, const std::vector<Write>& writes,
              const std::vector<NodeId>& checked) {
  Outliner outliner(graph, reads, locations, ranges_of_stage(graph, reads, nodes, writes));
  for (const NodeId input : checked) outliner.load(input, true);
  for (const NodeId id : nodes) outliner.compute(id);
  for (const Write& write : writes) outliner.write(write);
  return std::move(outliner).finish();
}

Stage outline_copies(const Graph& graph, const ReadsTable& reads, const Locations& sources,
                     const std::vector<Write>& writes) {
  Outliner outliner(graph, reads, sources, ranges_of_stage(graph, reads, {}, writes));
  for (const Write& write : writes) {
    outliner.load(write.value);
    outliner.write(write);
  }
  return std::move(outliner).finish();
}

}  // namespace detc
