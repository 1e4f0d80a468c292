#include "frontend/quantized/nibbles.h"

#include "frontend/quantized/rows.h"
#include "support/error.h"

namespace detc {

Tensor unpack_nibbles(const Tensor& bytes, const TensorType& type) {
  DETC_ASSERT(size_of(type.dtype) == 1 && bytes.type().bytes() >= ceil_div(type.elements(), 2));
  const int sign = is_signed(type.dtype) ? 8 : 0;
  const auto fill = [bytes, sign](int64_t first, int64_t count, std::byte* out) {
    const std::byte* pairs = bytes.bytes().data();
    for (int64_t i = first; i < first + count; ++i) {
      const int nibble = std::to_integer<int>(pairs[i / 2]) >> (i % 2 * 4) & 15;
      *out++ = std::byte((nibble ^ sign) - sign);
    }
  };
  return tensor_of_rows(type, cat("nibbles(", identity_of(bytes), ')'), fill);
}

}  // namespace detc
