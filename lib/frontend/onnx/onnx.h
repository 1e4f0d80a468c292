#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/json/reader.h"

// The ONNX importer of docs/onnx.md.
namespace detc {

namespace onnx {
struct Model;
}

/// Whether the file's name or first byte says that it is an ONNX model and not JSON.
bool is_onnx(const std::filesystem::path& path, std::string_view contents);

/// A model in the graph format.
struct ImportedGraph {
  std::string text;
  /// What the text expects to find in its weights file.
  std::vector<NamedTensor> weights;
  std::vector<std::string> warnings;
};

struct OnnxNode {
  /// Its first output's, if it has none of its own.
  std::string name;
  std::string op;
};

/// A decoded model, from which any number of variants can be made. They share its weights.
class OnnxModel {
 public:
  /// `bytes` stand for the file at `path`, which need not exist, and are not needed afterwards.
  /// External data is mapped from that file's folder.
  OnnxModel(std::string_view bytes, std::filesystem::path path);

  InterfaceNames names() const;
  /// Its inputs include the seed of the random ops. One of unknown rank shows as a scalar.
  Signature signature(const InterfaceEdits& edits = {}) const;
  LoadedGraph load(const DimChoices& dims, Precision precision = {},
                   const InterfaceEdits& edits = {}) const;
  /// A graph that gives what `load` does at any size, as text that names `weights_file`. A size in
  /// `dims` is only a default, unless the graph cannot keep that dimension open.
  ImportedGraph to_json(const DimChoices& dims, const std::string& weights_file,
                        const InterfaceEdits& edits = {}) const;
  /// The node of the model's body that a value of the imported graph is a result or a step of.
  std::optional<OnnxNode> node_of(std::string_view value) const;
  /// The path of each file of external data, by its name in the model.
  const std::map<std::string, std::filesystem::path>& files() const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<const onnx::Model> model_;
};

}  // namespace detc
