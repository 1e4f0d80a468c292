#pragma once

#include "tensor/tensor.h"

namespace detc {

/// The 4-bit integers in `bytes`, two to a byte with the first in the low bits, as a tensor of
/// `type`, which is `i8` or `u8`. A large one is deferred. With `bits` 2, a byte has four.
Tensor unpack_nibbles(const Tensor& bytes, const TensorType& type, int bits = 4);

}  // namespace detc
