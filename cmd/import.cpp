#include "commands.h"
#include "common/dims.h"
#include "common/graph_file.h"
#include "common/log.h"
#include "support/error.h"
#include "support/safetensors.h"

namespace detc::cli {
namespace {

namespace fs = std::filesystem;

void refuse_overwriting(const fs::path& output, const fs::path& source) {
  std::error_code absent;
  if (fs::equivalent(output, source, absent)) {
    fail("writing ", quote(output.string()), " would replace a file of the model");
  }
}

}  // namespace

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
  for (const fs::path& output : {graph, weights}) {
    refuse_overwriting(output, flags.model);
    for (const auto& [name, data] : file.onnx()->files()) refuse_overwriting(output, data);
  }
  if (!imported.weights.empty()) write_safetensors(weights, imported.weights);
  write_file_atomically(graph, imported.text);
  stopwatch.lap(cat("wrote ", flags.graph));
  return Status::Success;
}

}  // namespace detc::cli
