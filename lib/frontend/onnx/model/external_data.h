#pragma once

#include <map>

#include "support/files.h"
#include "tensor/tensor.h"

namespace detc::onnx {

/// Fails if `contents` are what Git LFS leaves in place of a file.
void refuse_lfs_pointer(std::string_view contents);

/// The files beside a model that hold its large tensors, each mapped once.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  /// `fields` are a tensor's "location", "offset" and "length".
  Tensor load(const std::map<std::string, std::string>& fields, const TensorType& type);
  const std::map<std::string, std::filesystem::path>& paths() const { return paths_; }

 private:
  const std::shared_ptr<const MappedFile>& open(const std::string& location);

  std::filesystem::path model_;
  std::map<std::string, std::filesystem::path> paths_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace detc::onnx
