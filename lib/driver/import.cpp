#include "driver/driver.h"
#include "driver/graph_loader.h"
#include "support/error.h"
#include "tensor/safetensors.h"

namespace detc::driver {

namespace fs = std::filesystem;

void import_onnx(const SourceFile& source, const fs::path& graph, const ImportOptions& options,
                 MessageSink& sink) {
  Stopwatch stopwatch(source.opening_seconds());
  if (source.onnx() == nullptr) {
    throw Error(Error::Kind::BadInput, "not an ONNX model", source.path().string());
  }
  check_dims(options.dims);
  // Not plain ".safetensors": a model's folder often has a checkpoint of that name.
  const fs::path weights = graph.parent_path() / cat(companion_stem(graph), kGraphWeightsEnding);
  const ImportedGraph imported =
      source.onnx()->to_json(options.dims, weights.filename(), options.edits);
  for (const std::string& warning : imported.warnings) sink.warning(warning);
  stopwatch.lap(sink, "read the model");

  OutputGuard guard = GraphLoader(source, {}, options.edits, sink).guard();
  guard.writes(graph, OutputFormat::Graph);
  if (!imported.weights.empty() && !can_have_companions(graph)) {
    sink.warn("the weights are not written, because ", quote(graph.string()), " is not a file");
  } else if (!imported.weights.empty()) {
    guard.writes(weights, OutputFormat::GraphWeights, graph);
    write_safetensors(weights, imported.weights);
  }
  write_file_atomically(graph, imported.text);
  stopwatch.lap(sink, cat("wrote ", graph.string()));
}

}  // namespace detc::driver
