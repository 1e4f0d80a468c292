#pragma once

#include <optional>

#include "frontend/ir/builder.h"

// Weights in blocks, and the two ways to multiply by them. docs/quantization.md gives the steps,
// which never change.
namespace detc {

/// Weights with a scale for each `block` elements of their last axis, whose size K is fixed. The
/// last block may be short.
struct Blocks {
  Value codes;   ///< `i8` or `u8` [..., K].
  Value scales;  ///< Floats [..., ceil(K / block)].
  /// In the shape of the scales: floats are offsets, and integers are zero points.
  std::optional<Value> shifts;
  int64_t block = 32;
  /// The code that stands for 0.
  int zero = 0;
};

/// The weights in `f32`: f32(code - zero - zero point) * scale + offset.
Value decoded(const Blocks& weights);

/// Whether the block dot takes blocks of this size.
constexpr bool suits_block_dot(int64_t block) {
  return block == 16 || (block > 0 && block % 32 == 0);
}
/// The block dot of floats [B, M, K] and weights [B, N, K], as `f32` [B, M, N].
Value block_product(Value x, const Blocks& weights);

}  // namespace detc
