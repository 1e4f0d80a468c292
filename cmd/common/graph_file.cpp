#include "common/graph_file.h"

#include "common/dims.h"
#include "common/log.h"
#include "common/other_sources.h"
#include "frontend/json/edits.h"
#include "frontend/json/fields.h"
#include "frontend/ops/half_overflow.h"
#include "support/error.h"

namespace detc::cli {
namespace {

/// Where inputs disagree the first wins, and checking the other then shows both shapes.
DimValues dims_of(const Inputs& given, const DeclaredShapes& shapes) {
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

}  // namespace

GraphFile::GraphFile(std::string path, Precision precision, const InterfaceFlags& flags)
    : path_(std::move(path)), precision_(precision), files_{path_} {
  refuse_folder(path_);
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(path_, unreadable)) {
    mapped_ = map_file(path_);
  } else {
    piped_ = read_file(path_);
  }
  refuse_other_sources(path_, text());
  if (is_onnx(path_, text())) onnx_.emplace(text(), path_);
  edits_ = parse_interface(
      flags, [&] { return onnx_ ? onnx_->names() : graph_names(parse_json(text(), path_)); });
  for (const auto& [name, file] : fixed_files(edits_)) files_.insert(file);
}

LoadedGraph GraphFile::load(const DimValues& dims) const {
  LoadedGraph loaded = onnx_ ? onnx_->load(dims, precision_, edits_)
                             : parse_graph(text(), dims, path_, precision_, edits_);
  for (const std::string& warning : half_overflow_warnings(loaded.graph)) {
    loaded.warnings.push_back(cat(path_, ": ", warning));
  }
  for (const std::string& warning : loaded.warnings) {
    if (warned_.insert(warning).second) warn(warning);
  }
  for (const auto& [name, path] : loaded.files) files_.insert(path);
  return loaded;
}

OutputGuard GraphFile::guard() const {
  constexpr const char* kWhat = "a file of the model";
  OutputGuard guard;
  for (const std::filesystem::path& path : files_) guard.reads(path, kWhat);
  if (!onnx_) return guard;
  for (const auto& [name, path] : onnx_->files()) guard.reads(path, kWhat);
  return guard;
}

Signature GraphFile::signature() const {
  if (onnx_) return onnx_->signature(edits_);
  return placed([&] { return path_; },
                [&] { return graph_signature(parse_json(text(), path_), edits_); });
}

GraphFile::Call GraphFile::load_with_inputs(const InputFlags& flags) const {
  const auto [shapes, constants] = signature();
  std::vector<InputSpec> names;
  for (const auto& [name, shape] : shapes) names.push_back({name});
  Inputs given = read_inputs(flags.files, names, constants);

  DimValues dims = parse_dims(flags.dims);
  DimValues inferred = dims_of(given, shapes);
  std::erase_if(inferred, [&](const auto& dim) { return !dims.insert(dim).second; });
  try {
    Graph graph = load(dims).graph;
    Inputs inputs = complete_inputs(std::move(given), graph.inputs, flags.seed);
    return {std::move(graph), std::move(inputs)};
  } catch (const Error& error) {
    if (inferred.empty()) throw;
    throw Error(error.kind(),
                cat(error.what(), "\n  note: the inputs' shapes set ", dims_text(inferred)),
                error.origin());
  }
}

}  // namespace detc::cli
