#pragma once

#include <optional>

#include "tensor/tensor.h"

namespace detc {

/// Floats that are stored as small integers, with a scale for each block of their last axis. An
/// element is f32(code) * scale + offset, with the product rounded.
struct BlockedTensor {
  /// `i8` or `u8` [..., K]. A bundle spends only the bits that their range needs.
  Tensor codes;
  /// A float dtype, [..., K / block]. Scales and offsets may be halves.
  Tensor scales;
  std::optional<Tensor> offsets;
  int64_t block = 32;
};

}  // namespace detc
