#include "commands.h"
#include "common/dims.h"
#include "common/graph_file.h"
#include "common/log.h"
#include "support/error.h"
#include "tensor/safetensors.h"

namespace detc::cli {

namespace fs = std::filesystem;

Status execute(const ImportFlags& flags) {
  Stopwatch stopwatch;
  const GraphFile file(flags.model, {}, flags.interface);
  if (file.onnx() == nullptr) {
    throw Error(Error::Kind::BadInput, "not an ONNX model", flags.model);
  }
  const fs::path graph = flags.graph;
  // Not plain ".safetensors": a model's folder often has a checkpoint of that name.
  const fs::path weights = graph.parent_path() / cat(companion_stem(graph), kGraphWeightsEnding);
  const ImportedGraph imported =
      file.onnx()->to_json(parse_dims(flags.dims), weights.filename(), file.edits());
  for (const std::string& warning : imported.warnings) warn(warning);
  stopwatch.lap("read the model");

  OutputGuard guard = file.guard();
  guard.writes(graph, OutputFormat::Graph);
  if (!imported.weights.empty() && !can_have_companions(graph)) {
    warn("the weights are not written, because ", quote(flags.graph), " is not a file");
  } else if (!imported.weights.empty()) {
    guard.writes(weights, OutputFormat::GraphWeights, graph);
    write_safetensors(weights, imported.weights);
  }
  write_file_atomically(graph, imported.text);
  stopwatch.lap(cat("wrote ", flags.graph));
  return Status::Success;
}

}  // namespace detc::cli
