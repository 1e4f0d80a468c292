#pragma once

#include <string>
#include <string_view>

#include "frontend/quantized/blocked_tensor.h"

namespace detc {

/// A type of GGUF's tensors that detc reads. A row is whole groups of `elements`, each of `bytes`.
struct GgufType {
  uint32_t number = 0;
  std::string_view name;
  DType dtype = DType::F32;
  int64_t elements = 1;
  int64_t bytes = 0;
  /// Of a quantised type. `stored` has the bytes of a tensor of `shape`, which is not empty.
  BlockedTensor (*unpack)(const Tensor& stored, const Dims& shape) = nullptr;
};

std::span<const GgufType> gguf_types();
/// Null if detc does not read it.
const GgufType* find_gguf_type(uint32_t number);
/// Of any type: "Q3_K", or "number 99" for one that is unknown.
std::string gguf_type_name(uint32_t number);

}  // namespace detc
