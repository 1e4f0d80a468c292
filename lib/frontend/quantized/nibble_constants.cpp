#include "frontend/quantized/nibble_constants.h"

#include "tensor/deferred.h"

namespace detc {

std::optional<Tensor> pack_nibbles(const Tensor& tensor) {
  constexpr int64_t kChunkBytes = 1 << 20;
  const DType dtype = tensor.type().dtype;
  if (dtype != DType::I8 && dtype != DType::U8) return std::nullopt;
  Tensor packed({DType::U8, {ceil_div(tensor.type().elements(), 2)}});
  std::byte* pairs = packed.mutable_data();
  int64_t count = 0;
  for_each_chunk(tensor, kChunkBytes, [&](std::span<const std::byte> chunk) {
    for (const std::byte element : chunk) {
      if (!fits_nibble(std::to_integer<uint8_t>(element), dtype)) return false;
      pairs[count / 2] |= (element & std::byte{15}) << (count % 2 * 4);
      ++count;
    }
    return true;
  });
  return count == tensor.type().elements() ? std::optional(packed) : std::nullopt;
}

}  // namespace detc
