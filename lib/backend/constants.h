#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "opt/fusion/fusion.h"
#include "support/files.h"
#include "support/sha256.h"

namespace detc {

/// Writes a bundle's constants as they come, equal ones once.
class ConstantsFile {
 public:
  explicit ConstantsFile(const std::filesystem::path& path);

  /// Adds the constants that the kernels read, and returns their offsets.
  std::map<NodeId, int64_t> add(const Program& program);
  /// The file's hash. Nothing can be added afterwards.
  std::string finish() { return hash_.hex(); }

 private:
  int64_t add(const Tensor& tensor);
  void append(std::span<const std::byte> bytes);

  Descriptor file_;
  Sha256 hash_;
  int64_t size_ = 0;
  std::map<std::string, int64_t> offset_by_hash_;
};

}  // namespace detc
