#pragma once

#include "opt/rewrite/weights.h"

// Constant bytes [B, K, N], stored in the bits that their range needs. A code is cut into *planes*
// of 8, 4, 2 or 1 bits. Each plane is panels of `u32` words [B, N / 16, K * bits / 32, 16], with
// step k at bit 8 * (k % 4) + bits * (k / 4 % (8 / bits)): a shift and a mask give four steps as
// bytes.
namespace detc {

/// A code is stored as `code - low`, which is below 2^bits.
struct Coding {
  int low = 0;
  int bits = 8;

  int most() const { return (1 << bits) - 1; }
};

/// Whether a code takes less than a byte.
bool saves_room(const Coding& coding);

/// The narrowest coding for a constant under views. Tensors of one format all get the same.
Coding coding_of(Value codes, Contents& contents);

/// The `i8` [B, K, N] that a byte dot's words hold.
Tensor bytes_of_words(const Tensor& words);

/// `code - low` as words of bytes [B, ceil(K / 4), N], decoded from the planes.
Value packed_words(Value codes, const Coding& coding, Contents& contents);
/// The codes as words of signed bytes, likewise. They are `i8`.
Value signed_words(Value codes, const Coding& coding, Contents& contents);
/// The codes themselves, likewise.
Value packed_codes(Value codes, const Coding& coding, Contents& contents);

/// Whole numbers below 2^24 in `f32` [B, K, N], whose differences are the codes.
struct RaisedCodes {
  Value raised, base;
};
RaisedCodes raised_codes(Value codes, const Coding& coding, Contents& contents);

}  // namespace detc
