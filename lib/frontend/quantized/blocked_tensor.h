#pragma once

#include <optional>

#include "tensor/tensor.h"

namespace detc {

/// Floats that are stored as small integers, with a scale for each block of their last axis. An
/// element is f32(code) * scale + offset, with the product rounded.
struct BlockedTensor {
  /// `i8` or `u8` [..., K]. A bundle spends only the bits that their range needs.
  Tensor codes;
  /// [..., ceil(K / block)]. Scales and offsets are `f32` or halves, and may be in blocks too.
  Tensor scales;
  std::optional<Tensor> offsets;
  int64_t block = 32;
};

/// The elements, as a deferred `f32` tensor that remembers its blocks. It is not empty.
Tensor value_of(const BlockedTensor& blocks);
/// The blocks that `value_of` made a tensor from, or null.
const BlockedTensor* blocks_of(const Tensor& tensor);

}  // namespace detc
