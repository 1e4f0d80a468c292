#include "driver/source_file.h"

#include "driver/other_sources.h"
#include "frontend/json/edits.h"
#include "frontend/json/fields.h"
#include "frontend/ops/limits.h"

namespace detc::driver {

SourceFile::SourceFile(std::filesystem::path path) : path_(std::move(path)) {
  const Stopwatch stopwatch;
  refuse_folder(path_);
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(path_, unreadable)) {
    mapped_ = map_file(path_);
  } else {
    piped_ = read_file(path_);
  }
  refuse_other_sources(path_, text());
  if (is_onnx(path_, text())) onnx_.emplace(text(), path_);
  opening_seconds_ = stopwatch.seconds();
}

InterfaceNames SourceFile::names() const {
  return onnx_ ? onnx_->names() : graph_names(parse_json(text(), path_.string()));
}

Signature SourceFile::signature(const InterfaceEdits& edits) const {
  if (onnx_) return onnx_->signature(edits);
  return placed([&] { return path_.string(); },
                [&] { return graph_signature(parse_json(text(), path_.string()), edits); });
}

DimRanges SourceFile::declared_dims() const {
  if (onnx_) return {};
  const Json root = parse_json(text(), path_.string());
  const Json* entries = root.find("dims");
  if (entries == nullptr || entries->as<Json::Object>() == nullptr) return {};
  DimRanges dims;
  for (const auto& [name, entry] : *entries->as<Json::Object>()) {
    const auto limit = [&](std::string_view key, int64_t otherwise) {
      const Json* given = entry.find(key);
      const auto* number = given != nullptr ? given->as<long double>() : nullptr;
      const bool valid = number != nullptr && *number >= 0 && *number <= kMaxElements;
      return valid ? static_cast<int64_t>(*number) : otherwise;
    };
    dims[name] = {limit("min", 0), limit("max", kMaxElements)};
  }
  return dims;
}

LoadedGraph SourceFile::load(const DimChoices& dims, Precision precision,
                             const InterfaceEdits& edits) const {
  return onnx_ ? onnx_->load(dims, precision, edits)
               : parse_graph(text(), dims, path_, precision, edits);
}

runner::InputNames input_names(const Signature& signature) {
  runner::InputNames names{.constants = signature.constant_inputs};
  for (const auto& [name, shape] : signature.inputs) names.inputs.insert(name);
  return names;
}

}  // namespace detc::driver
