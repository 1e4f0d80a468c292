#include "driver/driver.h"
#include "driver/graph_loader.h"
#include "driver/taps.h"
#include "frontend/interpreter/interpreter.h"
#include "messages/format.h"
#include "runner/outputs.h"
#include "support/error.h"

namespace detc::driver {
namespace {

/// Where inputs disagree the first wins, and checking the other then shows both shapes.
DimValues dims_of(const runner::Inputs& given, const DeclaredShapes& shapes) {
  DimValues dims;
  for (const auto& [name, input] : given) {
    const Dims& sizes = input.tensor.type().shape;
    const std::vector<DeclaredSize>& declared = shapes.at(name);
    if (declared.size() != sizes.size()) continue;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (const auto* dim = std::get_if<std::string>(&declared[axis]))
        dims.emplace(*dim, sizes[axis]);
    }
  }
  return dims;
}

struct GraphWithInputs {
  Graph graph;
  runner::Inputs inputs;
};

GraphWithInputs load_with_inputs(GraphLoader& loader, const Signature& signature,
                                 const runner::InputOptions& options, MessageSink& sink) {
  runner::Inputs given = runner::given_inputs(options, input_names(signature), sink);
  DimValues dims = options.dims;
  DimValues inferred = dims_of(given, signature.inputs);
  std::erase_if(inferred, [&](const auto& dim) { return !dims.insert(dim).second; });
  try {
    Graph graph = loader.load({dims}).graph;
    runner::Inputs inputs = runner::complete_inputs(std::move(given), graph.inputs, options.seed);
    return {std::move(graph), std::move(inputs)};
  } catch (const Error& error) {
    if (inferred.empty()) throw;
    throw Error(error.kind(),
                cat(error.what(), "\n  note: the inputs' shapes set ", dims_text(inferred)),
                error.origin());
  }
}

}  // namespace

std::vector<NamedTensor> evaluate(const SourceFile& source, const EvaluateOptions& options,
                                  MessageSink& sink) {
  Stopwatch stopwatch(source.opening_seconds());
  GraphLoader loader(source, options.graph.precision, options.graph.edits, sink);
  auto [graph, inputs] =
      load_with_inputs(loader, source.signature(options.graph.edits), options.inputs, sink);
  if (!options.graph.taps.empty()) {
    LoadedGraph loaded = loader.load({graph.dims});
    Taps taps(options.graph.taps);
    taps.add_to(loaded);
    taps.require_matches();
    graph = std::move(loaded.graph);
  }
  if (!options.output.empty()) {
    OutputGuard guard = loader.guard();
    runner::guard_inputs(guard, options.inputs);
    guard.computes(graph.outputs);
    guard.writes(options.output, OutputFormat::Results);
  }
  stopwatch.lap(sink, "read the graph and its inputs");

  std::vector<Tensor> arguments;
  arguments.reserve(inputs.size());
  for (const InputSpec& spec : graph.inputs) arguments.push_back(inputs.at(spec.name).tensor);
  std::vector<Tensor> results;
  runner::blaming_draws(inputs, [&] { results = detc::evaluate(graph, arguments); });
  std::vector<NamedTensor> outputs;
  outputs.reserve(results.size());
  for (const Tensor& result : results) {
    outputs.push_back({graph.outputs[outputs.size()].name, result});
  }
  stopwatch.lap(sink, "evaluated");
  runner::warn_of_new_nans(inputs, graph.outputs, outputs, sink);
  if (!options.output.empty()) runner::write_outputs(options.output, outputs, sink);
  return outputs;
}

}  // namespace detc::driver
