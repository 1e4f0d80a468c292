#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "support/files.h"
#include "tensor/tensor.h"

namespace detc {

/// A mapped `.safetensors` file. Every Error has the file's path as its origin.
class SafetensorsFile {
 public:
  /// Checks the header, and that every tensor lies inside the file.
  explicit SafetensorsFile(const std::filesystem::path& path);

  /// In ascending order.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const { return entries_.contains(name); }
  /// A tensor that keeps the mapping alive. Fails if it is absent or of a dtype that detc lacks.
  Tensor get(const std::string& name) const;

 private:
  struct Entry {
    std::string dtype;
    Dims shape;
    uint64_t begin = 0;  ///< From the start of the file.
    uint64_t end = 0;
  };

  void read_header();

  std::string origin_;
  std::shared_ptr<const MappedFile> file_;
  std::map<std::string, Entry> entries_;
};

/// Every tensor of the file, in ascending order of name.
std::vector<NamedTensor> read_safetensors(const std::filesystem::path& path);

/// Writes atomically. The bytes depend on the tensors and their names alone, not on their order.
void write_safetensors(const std::filesystem::path& path, std::span<const NamedTensor> tensors);

/// Whether the header is spelled and padded as `write_safetensors` does it. Other writers put a
/// tensor's dtype before its offsets, and pad to 8 bytes or not at all.
bool has_own_safetensors_header(std::string_view contents);

}  // namespace detc
