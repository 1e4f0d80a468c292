#include "driver/source_file.h"

#include "driver/other_sources.h"
#include "frontend/json/edits.h"
#include "frontend/json/fields.h"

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

runner::InputNames input_names(const Signature& signature) {
  runner::InputNames names{.constants = signature.constant_inputs};
  for (const auto& [name, shape] : signature.inputs) names.inputs.insert(name);
  return names;
}

}  // namespace detc::driver
