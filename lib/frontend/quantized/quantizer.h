#pragma once

#include "frontend/quantized/blocked_tensor.h"
#include "target/profile.h"

// What `--quantize` makes of a weight, which is `f32` or a half and not empty. The steps are in
// docs/gguf.md, and never change.
namespace detc {

inline constexpr int64_t kQuantizedBlock = 32;

/// Whether every element is finite, and every scale would be.
bool can_quantize(const Tensor& weight, Quantization format);

/// The weight with `axis` moved to the end and cut into blocks, of which the last may be short.
BlockedTensor quantized(const Tensor& weight, int64_t axis, Quantization format);

}  // namespace detc
