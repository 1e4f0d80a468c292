#include "frontend/onnx/onnx.h"

#include <algorithm>
#include <cctype>

#include "frontend/json/edits.h"
#include "frontend/json/fields.h"
#include "frontend/onnx/adapted_model.h"
#include "frontend/onnx/draft/document.h"
#include "frontend/onnx/walker.h"

namespace detc {
namespace {

struct Translation {
  onnx::Document document;
  std::vector<std::string> warnings;
  DimValues dims;
};

std::string provenance(const DimValues& dims) {
  std::vector<std::string> sizes;
  for (const auto& [name, size] : dims) sizes.push_back(cat(name, '=', size));
  return onnx::as_utf8(cat("Imported from ONNX", dims.empty() ? "" : " with ", join(sizes)));
}

Json::Object header_of(const onnx::AdaptedModel& adapted, const DimValues& dims) {
  Json::Object header = {{"name", {onnx::as_utf8(adapted.model.name)}},
                         {"doc", {provenance(dims)}}};
  Json::List constants;
  for (const std::string& name : adapted.constant_inputs) {
    if (!name.empty()) constants.push_back({onnx::as_utf8(name)});
  }
  if (!constants.empty()) header.push_back({"constant_inputs", {std::move(constants)}});
  return header;
}

Translation translate(const onnx::Model& model, const std::filesystem::path& path,
                      const DimValues& given, Precision precision, const InterfaceEdits& edits,
                      const std::string& weights_file) try {
  const onnx::AdaptedModel adapted(model, edits);
  DimValues dims = adapted.settle(edits, given);
  onnx::Draft draft(precision);
  onnx::Walked walked = onnx::walk(adapted.model, dims, draft);
  for (std::string& warning : walked.warnings) warning = cat(path.string(), ": ", warning);
  onnx::Document document =
      onnx::make_document(draft, walked.outputs, header_of(adapted, dims), weights_file);
  write_edits(document.root, edits, dims);
  return {std::move(document), std::move(walked.warnings), std::move(dims)};
} catch (const Error& error) {
  throw error.at(path.string());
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

InterfaceNames OnnxModel::names() const {
  InterfaceNames names{{onnx::seed_name(*model_)}};
  for (const onnx::Port& input : model_->listed_inputs) names.inputs.insert(input.name);
  for (const onnx::Port& output : model_->body.outputs) names.outputs.insert(output.name);
  return names;
}

Signature OnnxModel::signature(const InterfaceEdits& edits) const {
  const onnx::AdaptedModel adapted =
      placed([&] { return path_.string(); }, [&] { return onnx::AdaptedModel(*model_, edits); });
  Signature signature{{{onnx::seed_name(adapted.model), {}}}, adapted.constant_inputs};
  for (const onnx::Port& input : adapted.model.body.inputs) {
    signature.inputs[input.name] = input.shape.value_or(std::vector<DeclaredSize>());
  }
  for (const std::string& name : signature.constant_inputs) signature.inputs.erase(name);
  return signature;
}

LoadedGraph OnnxModel::load(const DimValues& dims, Precision precision,
                            const InterfaceEdits& edits) const {
  const auto [document, warnings, settled] =
      translate(*model_, path_, dims, precision, edits, "weights");
  LoadedGraph loaded = lower_graph(document.root, document.weights, path_, precision);
  loaded.graph.dims = settled;
  loaded.files = model_->files;
  std::erase_if(loaded.weights,
                [&](const auto& weight) { return !document.stored.contains(weight.first); });
  loaded.files.merge(fixed_files(edits));
  loaded.warnings.insert(loaded.warnings.begin(), warnings.begin(), warnings.end());
  return loaded;
}

ImportedGraph OnnxModel::to_json(const DimValues& dims, const std::string& weights_file,
                                 const InterfaceEdits& edits) const {
  const auto [document, warnings, settled] =
      translate(*model_, path_, dims, {}, edits, weights_file);
  // Only the reader checks these.
  if (!edits.ranges.empty() || !edits.aliases.empty() || !edits.outputs.empty()) {
    lower_graph(document.root, document.weights, path_, {});
  }
  ImportedGraph imported{onnx::document_text(document.root), {}, warnings};
  for (const auto& [name, tensor] : document.weights) imported.weights.push_back({name, tensor});
  return imported;
}

const std::map<std::string, std::filesystem::path>& OnnxModel::files() const {
  return model_->files;
}

}  // namespace detc
