#include "commands.h"
#include "common/graph_file.h"
#include "common/log.h"
#include "common/outputs.h"
#include "frontend/interpreter/interpreter.h"
#include "golden/taps.h"

namespace detc::cli {

Status execute(const EvalFlags& flags) {
  Stopwatch stopwatch;
  const GraphFile file(flags.graph, flags.precision, flags.interface);
  auto [graph, inputs] = file.load_with_inputs(flags.inputs);
  if (!flags.taps.empty()) {
    LoadedGraph loaded = file.load(graph.dims);
    Taps taps(flags.taps);
    taps.add_to(loaded);
    taps.require_matches();
    graph = std::move(loaded.graph);
  }
  OutputGuard guard = file.guard();
  guard_inputs(guard, flags.inputs, inputs);
  guard.computes(graph.outputs);
  guard.writes(flags.output, OutputFormat::Results);
  stopwatch.lap("read the graph and its inputs");

  std::vector<Tensor> arguments;
  arguments.reserve(inputs.size());
  for (const InputSpec& spec : graph.inputs) arguments.push_back(inputs.at(spec.name).tensor);
  std::vector<NamedTensor> outputs;
  for (const Tensor& result : evaluate(graph, arguments)) {
    outputs.push_back({graph.outputs[outputs.size()].name, result});
  }
  stopwatch.lap("evaluated");
  warn_of_new_nans(inputs, graph.outputs, outputs);
  write_outputs(flags.output, outputs);
  return Status::Success;
}

}  // namespace detc::cli
