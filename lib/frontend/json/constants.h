#pragma once

#include <filesystem>
#include <map>

#include "frontend/ir/builder.h"
#include "frontend/json/dim_table.h"
#include "frontend/quantized/gguf_file.h"
#include "tensor/safetensors.h"

namespace detc {

/// The tensor files that a graph names, each opened once.
class WeightFiles {
 public:
  explicit WeightFiles(std::filesystem::path graph) : graph_(std::move(graph)) {}

  /// `file` is as the graph writes it. An `.npy` file has no use for `key`.
  Tensor load(const std::string& file, const std::string& key);
  /// The path of every file read, by its name in the graph.
  const std::map<std::string, std::filesystem::path>& paths() const { return paths_; }

 private:
  /// The file that holds each tensor.
  using ShardIndex = std::map<std::string, std::string>;

  const std::filesystem::path& locate(const std::string& file);
  template <class File>
  Tensor load_from(std::map<std::string, File>& open, const std::string& file,
                   const std::string& key);
  const std::string& shard_of(const std::string& index, const std::string& key);

  std::filesystem::path graph_;
  std::map<std::string, std::filesystem::path> paths_;
  std::map<std::string, SafetensorsFile> safetensors_;
  std::map<std::string, GgufFile> gguf_files_;
  std::map<std::string, ShardIndex> indices_;
};

/// Reads one entry of "constants".
Value read_constant(const Json& json, Builder& builder, DimTable& dims, WeightFiles& files);

}  // namespace detc
