#include "commands.h"
#include "common/dims.h"
#include "common/log.h"
#include "frontend/interpreter.h"
#include "frontend/reader.h"
#include "support/safetensors.h"

namespace detc::cli {

Status execute(const EvalFlags& flags) {
  Stopwatch stopwatch;
  const Graph graph = read_graph(flags.graph, parse_dims(flags.inputs.dims)).graph;
  stopwatch.lap("read the graph");
  const Inputs inputs = complete_inputs(read_inputs(flags.inputs.files, graph.inputs), graph.inputs,
                                        flags.inputs.seed);
  stopwatch.lap("gathered the inputs");

  std::vector<Tensor> arguments;
  arguments.reserve(inputs.size());
  for (const InputSpec& spec : graph.inputs) arguments.push_back(inputs.at(spec.name).tensor);
  std::vector<NamedTensor> outputs;
  for (const Tensor& result : evaluate(graph, arguments)) {
    outputs.push_back({graph.outputs[outputs.size()].name, result});
  }
  stopwatch.lap("evaluated");
  write_safetensors(flags.output, outputs);
  return Status::Success;
}

}  // namespace detc::cli
