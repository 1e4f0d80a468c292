#pragma once

#include <memory>
#include <set>
#include <string>

#include "common/inputs.h"
#include "common/interface_flags.h"
#include "common/output_guard.h"
#include "frontend/json/reader.h"
#include "frontend/onnx/onnx.h"
#include "support/files.h"

namespace detc::cli {

/// A JSON graph or an ONNX model, read once so that it may come from a pipe.
class GraphFile {
 public:
  GraphFile(std::string path, Precision precision, const InterfaceFlags& flags);

  std::string_view text() const { return mapped_ ? mapped_->text() : piped_; }
  /// Null for a JSON graph.
  const OnnxModel* onnx() const { return onnx_ ? &*onnx_ : nullptr; }
  const InterfaceEdits& edits() const { return edits_; }
  /// Logs the reader's warnings, each only the first time.
  LoadedGraph load(const DimValues& dims) const;
  /// A guard that knows this file, and the weights of the graphs that were loaded from it.
  OutputGuard guard() const;

  struct Call {
    Graph graph;
    Inputs inputs;
  };
  /// Loads the graph and completes its inputs. A named dimension that `--dim` leaves open takes
  /// its size from the input files.
  Call load_with_inputs(const InputFlags& flags) const;

 private:
  Signature signature() const;

  std::string path_;
  Precision precision_;
  std::shared_ptr<const MappedFile> mapped_;
  std::string piped_;
  std::optional<OnnxModel> onnx_;
  InterfaceEdits edits_;
  mutable std::set<std::string> warned_;
  mutable std::set<std::filesystem::path> files_;
};

}  // namespace detc::cli
