#include "graph_checks.h"

#include "frontend/interpreter/interpreter.h"
#include "fuzzer.h"
#include "opt/independence/independence.h"
#include "opt/passes/batch_turns.h"
#include "opt/passes/fold_constants.h"
#include "opt/pipeline.h"
#include "opt/rewrite/index_extents.h"
#include "support/error.h"
#include "tensor/random_inputs.h"

namespace detc::fuzz {
namespace {

/// Of its inputs and nodes. Empty ones count as if they were not.
double elements_of(const Graph& graph) {
  double total = 0;
  for (const Node& node : graph.nodes) {
    double elements = 1;
    for (const int64_t size : node.type.shape.high())
      elements *= double(std::max<int64_t>(size, 1));
    total += elements;
  }
  return total;
}

/// The most times that the interpreter enters any one region.
double most_turns(const ControlFlow& control) {
  double most = 1;
  std::vector<double> turns;
  for (const Region& region : control.regions) {
    const int64_t own = !region.is_loop()              ? 1
                        : control.ends_on_data(region) ? kMaxTurns
                                                       : region.count.high();
    turns.push_back(double(own) * (region.parent == kTopLevel ? 1 : turns[region.parent]));
    most = std::max(most, turns.back());
  }
  return most;
}

}  // namespace

void check_graph(const Graph& graph) {
  constexpr double kMostEvaluated = 4096;
  // In between, passes would spend the fuzzer's time on folding constants and cutting kernels.
  constexpr double kMostOptimized = 1 << 16, kLeastUnfolded = 1 << 27, kMostLowered = 1LL << 34;
  const double elements = elements_of(graph);
  if (elements > kMostOptimized && elements < kLeastUnfolded) return;

  const Pipeline pipeline;
  const StagedGraph staged = pipeline.split(graph);
  Graph rewritten;
  for (const Stage& stage : staged.stages) {
    rewritten = pipeline.optimize(stage.graph);
    if (elements > kMostLowered) continue;
    for (const Device device : {Device::Cpu, Device::Gpu}) pipeline.lower(rewritten, device);
  }
  for (const auto& [name, range] : graph.ranges) find_dependence(graph, name);
  for (const std::optional<Size>& extent : find_index_extents(graph)) {
    DETC_ASSERT(!extent || graph.control.found_in(*extent).empty());
  }
  if (elements * most_turns(graph.control) > kMostEvaluated || !graph.ranges.empty()) return;
  // The interpreter runs no stages, so this compares the passes that come before them.
  if (!staged.steps.empty()) rewritten = batch_turns(fold_constants(graph));
  std::vector<Tensor> inputs;
  inputs.reserve(graph.inputs.size());
  for (const InputSpec& spec : graph.inputs) inputs.push_back(random_input(spec, 1));
  const std::vector<Tensor> wanted = evaluate(graph, inputs, kMaxTurns);
  DETC_ASSERT(evaluate(rewritten, inputs, kMaxTurns) == wanted);
}

void check_with_ranges(const DimValues& dims,
                       const std::function<Graph(const DimChoices&)>& read) try {
  DimChoices choices;
  for (const auto& [name, size] : dims) choices.ranges[name] = {size / 2, size + 1};
  if (!dims.empty()) check_graph(read(choices));
} catch (const Error& error) {
  DETC_ASSERT(error.kind() == Error::Kind::BadInput);
}

}  // namespace detc::fuzz
