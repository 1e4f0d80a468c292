#include "commands.h"
#include "common/dims.h"
#include "common/graph_file.h"
#include "common/log.h"
#include "support/error.h"
#include "support/safetensors.h"

namespace detc::cli {

namespace fs = std::filesystem;

Status execute(const ImportFlags& flags) {
  Stopwatch stopwatch;
  const GraphFile file(flags.model, {});
  if (file.onnx() == nullptr) {
    throw Error(Error::Kind::BadInput, "not an ONNX model", flags.model);
  }
  const fs::path graph = flags.graph;
  // Not plain ".safetensors": a model's folder often has a checkpoint of that name.
  const fs::path weights = fs::path(graph).replace_extension(".weights.safetensors");
  const ImportedGraph imported = file.onnx()->to_json(parse_dims(flags.dims), weights.filename());
  for (const std::string& warning : imported.warnings) warn(warning);
  stopwatch.lap("read the model");

  std::error_code unreadable;
  if (fs::is_directory(graph, unreadable)) fail_on_file(graph, "write the file", EISDIR);
  for (const fs::path& output : {graph, weights}) file.refuse_replacing(output);
  if (!imported.weights.empty()) write_safetensors(weights, imported.weights);
  write_file_atomically(graph, imported.text);
  stopwatch.lap(cat("wrote ", flags.graph));
  return Status::Success;
}

}  // namespace detc::cli
