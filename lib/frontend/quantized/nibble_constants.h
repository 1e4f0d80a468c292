#pragma once

#include <optional>
#include <string_view>

#include "tensor/tensor.h"

// The graph format's constants of 4 bits, whose values are `i8` or `u8`.
namespace detc {

constexpr std::string_view nibble_name(DType dtype) { return is_signed(dtype) ? "i4" : "u4"; }
constexpr bool fits_nibble(uint8_t bits, DType dtype) {
  return uint8_t(bits + (is_signed(dtype) ? 8 : 0)) < 16;
}

/// The `u8` vector that `unpack_nibbles` makes the tensor of, if there is one.
std::optional<Tensor> pack_nibbles(const Tensor& tensor);

}  // namespace detc
