#include "frontend/onnx/onnx.h"

#include <algorithm>
#include <cctype>

#include "frontend/onnx/document.h"
#include "frontend/onnx/walker.h"
#include "frontend/reader/fields.h"

namespace detc {
namespace {

struct Translation {
  onnx::Document document;
  std::vector<std::string> warnings;
};

std::string provenance(const DimValues& dims) {
  std::vector<std::string> sizes;
  for (const auto& [name, size] : dims) sizes.push_back(cat(name, '=', size));
  return onnx::as_utf8(cat("Imported from ONNX", dims.empty() ? "" : " with ", join(sizes)));
}

Translation translate(const onnx::Model& model, const std::filesystem::path& path,
                      const DimValues& dims, Precision precision, const std::string& weights_file) {
  onnx::Draft draft(precision);
  onnx::Walked walked =
      placed([&] { return path.string(); }, [&] { return onnx::walk(model, dims, draft); });
  for (std::string& warning : walked.warnings) warning = cat(path.string(), ": ", warning);
  Json::Object header = {{"name", {onnx::as_utf8(model.name)}}, {"doc", {provenance(dims)}}};
  return {onnx::make_document(draft, walked.outputs, std::move(header), weights_file),
          std::move(walked.warnings)};
}

}  // namespace

bool is_onnx(const std::filesystem::path& path, std::string_view contents) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  // Writers put the IR version first, and this is its tag.
  return extension == ".onnx" || contents.starts_with('\x08');
}

OnnxModel::OnnxModel(std::string_view bytes, std::filesystem::path path)
    : path_(std::move(path)),
      model_(std::make_shared<const onnx::Model>(
          placed([&] { return path_.string(); }, [&] { return onnx::decode(bytes, path_); }))) {}

DeclaredShapes OnnxModel::input_shapes() const {
  DeclaredShapes shapes = {{onnx::seed_name(*model_), {}}};
  for (const onnx::Port& input : model_->body.inputs) {
    shapes[input.name] = input.shape.value_or(std::vector<DeclaredSize>());
  }
  return shapes;
}

LoadedGraph OnnxModel::load(const DimValues& dims, Precision precision) const {
  const auto [document, warnings] = translate(*model_, path_, dims, precision, "weights");
  LoadedGraph loaded = lower_graph(document.root, document.weights, path_, precision);
  loaded.graph.dims = dims;
  loaded.files = model_->files;
  std::erase_if(loaded.weights,
                [&](const auto& weight) { return !document.stored.contains(weight.first); });
  loaded.warnings.insert(loaded.warnings.begin(), warnings.begin(), warnings.end());
  return loaded;
}

ImportedGraph OnnxModel::to_json(const DimValues& dims, const std::string& weights_file) const {
  const auto [document, warnings] = translate(*model_, path_, dims, {}, weights_file);
  ImportedGraph imported{onnx::document_text(document.root), {}, warnings};
  for (const auto& [name, tensor] : document.weights) imported.weights.push_back({name, tensor});
  return imported;
}

const std::map<std::string, std::filesystem::path>& OnnxModel::files() const {
  return model_->files;
}

}  // namespace detc
