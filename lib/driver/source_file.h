#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "frontend/onnx/onnx.h"
#include "runner/inputs.h"
#include "support/files.h"

namespace detc::driver {

/// A JSON graph or an ONNX model, read once so that it may come from a pipe.
class SourceFile {
 public:
  /// Fails on a folder or a file of another format, and says what it is.
  explicit SourceFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  std::string_view text() const { return mapped_ ? mapped_->text() : piped_; }
  /// Null for a JSON graph.
  const OnnxModel* onnx() const { return onnx_ ? &*onnx_ : nullptr; }
  /// How long the constructor took, which is part of the time of reading a graph.
  double opening_seconds() const { return opening_seconds_; }

  /// The names that edits can refer to.
  InterfaceNames names() const;
  Signature signature(const InterfaceEdits& edits) const;
  /// The entries of a JSON graph's "dims", each with the sizes that it allows. What is malformed is
  /// left to the reader.
  DimRanges declared_dims() const;
  LoadedGraph load(const DimChoices& dims, Precision precision, const InterfaceEdits& edits) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<const MappedFile> mapped_;
  std::string piped_;
  std::optional<OnnxModel> onnx_;
  double opening_seconds_ = 0;
};

runner::InputNames input_names(const Signature& signature);

}  // namespace detc::driver
