#include "tensor/tensor_file.h"

#include <algorithm>

#include "support/error.h"
#include "tensor/deferred.h"

namespace detc {

Tensor tensor_in(const std::shared_ptr<const MappedFile>& file, uint64_t offset, TensorType type) {
  const std::byte* start = file->bytes().data() + offset;
  if (reinterpret_cast<uintptr_t>(start) % size_of(type.dtype) == 0) {
    return {std::move(type), {file, start}};
  }
  return misaligned_tensor(std::move(type), {file, start});
}

void refuse_other_formats(std::string_view contents, std::string_view expected) {
  struct Format {
    std::string_view start;
    std::string_view description;
    std::string_view hint;
  };
  static constexpr Format kFormats[] = {
      {"version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"},
      {"/annex/objects/", "a git-annex pointer", "fetch the real file with `git annex get`"},
      {"PK\x03\x04", "a zip archive, such as an .npz or a PyTorch checkpoint",
       "save its tensors as .safetensors, or each as .npy"},
      {"\x93NUMPY", "an .npy file", "give it a name that ends in .npy"},
      {"\x80\x02\x8A\x0A", "a PyTorch checkpoint", "save its tensors as .safetensors"},
      {"\x89HDF", "an HDF5 file", "save its tensors as .safetensors"},
      {"GGUF", "a GGUF file", "a graph's constants can name it, if its name ends in .gguf"},
      {"\x1F\x8B\x08", "compressed with gzip", "unpack it first"},
      {"<html", "a web page", "download the file itself"},
      {"<!DOCTYPE", "a web page", "download the file itself"},
      {"<!doctype", "a web page", "download the file itself"},
  };
  if (contents.empty()) fail("the file is empty, and should be ", expected);
  for (const Format& format : kFormats) {
    if (contents.starts_with(format.start)) {
      fail("this is not ", expected, " but ", format.description, "\n  hint: ", format.hint);
    }
  }
}

std::optional<int64_t> checked_bytes(const TensorType& type) {
  if (std::ranges::any_of(type.shape, [](int64_t size) { return size < 0; })) return std::nullopt;
  if (std::ranges::count(type.shape, 0) > 0) return 0;
  int64_t bytes = size_of(type.dtype);
  for (const int64_t size : type.shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  return bytes;
}

}  // namespace detc
