#include "graph_checks.h"

#include "frontend/interpreter/interpreter.h"
#include "opt/independence/independence.h"
#include "opt/pipeline.h"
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

}  // namespace

void check_graph(const Graph& graph) {
  constexpr double kMostEvaluated = 4096;
  // In between, passes would spend the fuzzer's time on folding constants and cutting kernels.
  constexpr double kMostOptimized = 1 << 16, kLeastUnfolded = 1 << 27, kMostLowered = 1LL << 34;
  const double elements = elements_of(graph);
  if (elements > kMostOptimized && elements < kLeastUnfolded) return;

  const Pipeline pipeline;
  const Graph optimized = pipeline.optimize(graph);
  if (elements <= kMostLowered) {
    for (const Device device : {Device::Cpu, Device::Gpu}) pipeline.lower(optimized, device);
  }
  for (const auto& [name, range] : graph.ranges) find_dependence(graph, name);
  if (elements > kMostEvaluated || !graph.ranges.empty()) return;
  std::vector<Tensor> inputs;
  inputs.reserve(graph.inputs.size());
  for (const InputSpec& spec : graph.inputs) inputs.push_back(random_input(spec, 1));
  DETC_ASSERT(evaluate(graph, inputs) == evaluate(optimized, inputs));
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
