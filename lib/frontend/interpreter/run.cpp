#include "frontend/interpreter/run.h"

#include <algorithm>

#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/specialize.h"
#include "frontend/ir/nest.h"
#include "frontend/ir/scalar.h"
#include "support/error.h"
#include "tensor/element.h"

namespace detc::interpreter {
namespace {

using Kind = Nest::Item::Kind;

/// For each node, how many times nodes read it. One that anything else reads is never freed.
std::vector<int64_t> count_reads(const Graph& graph, const std::vector<bool>& live) {
  constexpr int64_t kKept = INT64_MAX / 2;
  std::vector<int64_t> reads(graph.nodes.size());
  for (const NodeId result : graph.results) reads[result] = kKept;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (!live[id]) continue;
    for (const NodeId operand : node.operands) {
      const bool is_plain = !is_control(node.op) && graph.nodes[operand].region == node.region;
      reads[operand] = is_plain ? reads[operand] + 1 : kKept;
    }
  }
  return reads;
}

class Run {
 public:
  Run(const Graph& graph, const std::vector<Tensor>& inputs, int64_t max_turns)
      : graph_(graph),
        inputs_(inputs),
        max_turns_(max_turns),
        nest_(graph),
        sizes_(graph.dims),
        reads_(count_reads(graph, nest_.live_nodes())),
        reads_left_(graph.nodes.size()),
        values_(graph.nodes.size()) {}

  std::vector<Tensor> results() {
    run_region(kTopLevel);
    report_checks();
    std::vector<Tensor> results;
    results.reserve(graph_.results.size());
    for (const NodeId id : graph_.results) results.push_back(values_[id]);
    return results;
  }

 private:
  /// The worst value that a check has seen. Distances are a device's: see `CheckSpec`.
  struct Failure {
    uint64_t distance = 0;
    std::string message;
  };
  /// For each Stacked node, the rows so far.
  using Rows = std::map<NodeId, std::vector<std::byte>>;

  void report_checks() const {
    if (!failures_.empty()) fail(failures_.begin()->second.message);
  }

  [[noreturn]] void stop(const std::string& message) const {
    report_checks();
    fail(message);
  }

  void set_size(const std::string& name, int64_t size) {
    const FoundDim& dim = graph_.control.found.at(name);
    if (size < dim.range.low || size > dim.range.high) stop(size_failure(dim, size));
    sizes_[name] = size;
  }

  void set_flows(const std::vector<DimFlow>& flows, Size DimFlow::* which) {
    Dims sizes;
    for (const DimFlow& flow : flows) sizes.push_back((flow.*which).at(sizes_));
    for (size_t i = 0; i < flows.size(); ++i) set_size(flows[i].dim, sizes[i]);
  }

  void store(NodeId id, Tensor value) {
    values_[id] = std::move(value);
    reads_left_[id] = reads_[id];
  }

  void run_region(RegionId region) {
    for (const auto& [kind, id] : nest_.items(region)) {
      if (kind == Kind::Node) {
        run_node(id);
      } else if (kind == Kind::Control) {
        graph_.control[id].is_loop() ? run_loop(id) : run_branch(id);
      } else if (const Requirement& guard = graph_.control.guards[id].requirement;
                 guard.holds.evaluate(sizes_) == 0) {
        stop(requirement_failure(guard, sizes_));
      }
    }
  }

  void run_node(NodeId id) {
    const Node* node = &graph_.nodes[id];
    if (node->op == Op::Input)
      return store(id, with_plain_bools(inputs_[node->get<InputAttributes>().index]));
    if (node->op == Op::Measure) {
      return set_size(node->get<MeasureAttributes>().dim,
                      int64_t(values_[node->operands[0]].bits(0)));
    }
    Node fixed;
    if (!graph_.control.empty()) {
      fix_sizes(fixed = *node, sizes_);
      node = &fixed;
    }
    // A value's last read moves it out, which frees it.
    std::vector<Tensor> operands;
    operands.reserve(node->operands.size());
    for (const NodeId operand : node->operands) {
      operands.push_back(--reads_left_[operand] == 0 ? std::move(values_[operand])
                                                     : values_[operand]);
    }
    if (node->op == Op::Check) record_check(id, node->get<CheckSpec>(), operands);
    store(id, node->op == Op::Check ? operands[0] : evaluate_node(*node, operands));
    DETC_ASSERT(node->type == values_[id].type());
  }

  void record_check(NodeId id, const CheckSpec& check, const std::vector<Tensor>& operands) {
    const uint64_t distance = largest_distance(check, operands);
    std::optional<std::string> message = check_failure(check, distance);
    if (!message) return;
    Failure& worst = failures_[id];
    if (distance >= worst.distance) worst = {distance, *std::move(message)};
  }

  void collect_rows(RegionId region, Rows& rows) const {
    for (const NodeId id : nest_.exits(nest_.control_of(region))) {
      const Node& node = graph_.nodes[id];
      if (node.op != Op::Stacked || node.get<ExitAttributes>().region != region) continue;
      const std::span<const std::byte> row = values_[node.operands[0]].bytes();
      if (std::ssize(rows[id]) < node.type.high().bytes())
        rows[id].insert(rows[id].end(), row.begin(), row.end());
    }
  }

  void store_rows(NodeId id, const std::vector<std::byte>& rows) {
    const ValueType& type = graph_.nodes[id].type;
    Tensor stacked(TensorType{type.dtype, type.shape.at(sizes_)});
    DETC_ASSERT(stacked.type().bytes() <= std::ssize(rows));
    std::copy_n(rows.begin(), stacked.type().bytes(), stacked.mutable_data());
    store(id, std::move(stacked));
  }

  void run_branch(RegionId then) {
    const int side = graph_.control[then].condition.at(sizes_) != 0 ? 0 : 1;
    Rows rows;
    run_region(then + side);
    collect_rows(then + side, rows);
    set_flows(nest_.flows(then + side), &DimFlow::next);
    for (const NodeId id : nest_.exits(then)) {
      const Node& node = graph_.nodes[id];
      node.op == Op::Stacked ? store_rows(id, rows[id]) : store(id, values_[node.operands[side]]);
    }
  }

  void run_loop(RegionId id) {
    const Region& loop = graph_.control[id];
    const std::vector<DimFlow> flows = nest_.flows(id);
    // Until the loop ends, a Final holds what the next turn finds.
    std::vector<NodeId> finals = nest_.exits(id);
    std::erase_if(finals, [&](NodeId exit) { return graph_.nodes[exit].op != Op::Final; });
    const auto operand = [&](NodeId node, size_t i) { return graph_.nodes[node].operands[i]; };
    for (const NodeId last : finals) store(last, values_[operand(operand(last, 0), 0)]);
    set_flows(flows, &DimFlow::first);

    const int64_t count = loop.count.at(sizes_);
    const int64_t limit = graph_.control.ends_on_data(loop) ? max_turns_ : kMostTurns;
    Rows rows;
    for (int64_t turn = 0; turn < count && loop.condition.at(sizes_) != 0; ++turn) {
      if (turn == limit) stop(turns_failure(loop.name, limit));
      sizes_[loop.turn] = turn;
      for (const NodeId last : finals) store(operand(last, 0), values_[last]);
      run_region(id);
      collect_rows(id, rows);
      for (const NodeId last : finals) store(last, values_[operand(last, 1)]);
      set_flows(flows, &DimFlow::next);
    }
    for (const NodeId exit : nest_.exits(id)) {
      if (graph_.nodes[exit].op == Op::Stacked) store_rows(exit, rows[exit]);
    }
  }

  const Graph& graph_;
  const std::vector<Tensor>& inputs_;
  int64_t max_turns_;
  Nest nest_;
  DimValues sizes_;
  std::vector<int64_t> reads_, reads_left_;
  std::vector<Tensor> values_;
  std::map<NodeId, Failure> failures_;
};

}  // namespace

std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs, int64_t max_turns) {
  DETC_ASSERT(inputs.size() == graph.inputs.size());
  return Run(graph, inputs, max_turns).results();
}

uint64_t largest_distance(const CheckSpec& check, const std::vector<Tensor>& operands) {
  const Tensor& x = operands[0];
  uint64_t largest = 0;
  for (int64_t i = 0, count = x.type().elements(); i < count; ++i) {
    if (operands.size() > 1 && operands[1].bits(i) == 0) continue;
    largest = std::max(largest, check.distance_of(value_at(x, i)));
  }
  return largest;
}

}  // namespace detc::interpreter
