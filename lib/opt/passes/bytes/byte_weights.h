#pragma once

#include <optional>

#include "tensor/tensor.h"

namespace detc {

/// Constant codes [B, K, N] as a ByteDot's right operand: signed bytes, each a code less the shift
/// of its column.
struct ByteWeights {
  /// [B, K' / 4, N], and deferred if it is large.
  Tensor words;
  /// `i32` [B, 1, N]: the sums of the bytes, and the zero points less the shifts.
  Tensor sums, zeros;
  /// `u8` [B, 1, N]: the low bits of the shifts.
  Tensor shifts;
  int most = 0;
};

/// K is cut into runs of `steps`, and zeros pad each to `padded_steps`, a multiple of 4.
struct DepthPadding {
  int64_t steps = 0, padded_steps = 0;
};

/// Nothing if a column spans more than a byte. `codes` are bytes or of 32 bits, and `zeros` is
/// [B, 1, N] in 32 bits. A column is shifted by its zero point wherever the result is a byte, which
/// spares the product a correction. The codes are never whole in memory.
std::optional<ByteWeights> byte_weights(const Tensor& codes, const Tensor& zeros,
                                        DepthPadding padding);

}  // namespace detc
