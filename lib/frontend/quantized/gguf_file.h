#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "frontend/quantized/gguf_values.h"
#include "support/files.h"
#include "tensor/tensor.h"

namespace detc {

/// A mapped `.gguf` file: see docs/gguf.md. Every Error has the file's path as its origin.
class GgufFile {
 public:
  /// Checks the header, and that every tensor of a type that detc reads lies inside the file.
  explicit GgufFile(const std::filesystem::path& path);

  /// It refers to the mapping.
  const std::map<std::string_view, GgufValue>& metadata() const { return metadata_; }
  /// Of the tensors, in ascending order.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const { return entries_.contains(name); }
  /// A tensor that the file contains, with its outermost axis first, which keeps the mapping alive.
  /// A quantised one is `f32`, and has `blocks_of`. Fails on a type that detc does not read.
  Tensor get(const std::string& name) const;

 private:
  struct Entry {
    uint32_t type = 0;
    Dims shape;
    uint64_t begin = 0;  ///< From the start of the data.
    uint64_t bytes = 0;  ///< 0 for a type that detc does not read.
  };

  void read_header();
  static Entry read_entry(GgufCursor& cursor, std::string_view name);
  int64_t alignment() const;
  void check_places() const;

  std::string origin_;
  std::shared_ptr<const MappedFile> file_;
  std::map<std::string_view, GgufValue> metadata_;
  std::map<std::string_view, Entry> entries_;
  uint64_t data_start_ = 0;
};

}  // namespace detc
