#pragma once

#include "backend/llvm/code.h"

// Emits what `philox_word` of support/philox.h computes.
namespace detc {

/// Three `u64` values.
struct PhiloxStream {
  Reg key, subsequence, offset;

  /// Whether all lanes draw from one stream.
  bool is_uniform() const {
    return key.width() == 1 && subsequence.width() == 1 && offset.width() == 1;
  }
};

/// In each lane, word `offset + skipped` of its stream. Each lane runs a block of its own.
Reg philox_words(const PhiloxStream& stream, Reg skipped);

/// `width` words of a uniform stream, from word `offset + 4 * blocks + words` on. Four lanes share
/// each block. `blocks` and `words` are integer scalars, and `words` is below 4.
Reg adjacent_philox_words(const PhiloxStream& stream, Reg blocks, Reg words, int width);

}  // namespace detc
