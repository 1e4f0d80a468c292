#include "frontend/quantized/nibbles.h"

#include "frontend/quantized/rows.h"
#include "support/error.h"

namespace detc {

Tensor unpack_nibbles(const Tensor& bytes, const TensorType& type, int bits) {
  DETC_ASSERT(bits == 2 || bits == 4);
  DETC_ASSERT(size_of(type.dtype) == 1 && bytes.type().bytes() * 8 >= type.elements() * bits);
  const int mask = (1 << bits) - 1, sign = is_signed(type.dtype) ? 1 << (bits - 1) : 0;
  const auto fill = [bytes, bits, mask, sign](int64_t first, int64_t count, std::byte* out) {
    const std::byte* packed = bytes.bytes().data();
    for (int64_t bit = first * bits; bit < (first + count) * bits; bit += bits) {
      const int code = std::to_integer<int>(packed[bit >> 3]) >> (bit & 7) & mask;
      *out++ = std::byte((code ^ sign) - sign);
    }
  };
  const std::string source = cat(bits, "-bit codes(", identity_of(bytes), ')');
  if (type.bytes() <= kSmallTensorBytes) return tensor_of_rows(type, source, fill);
  const std::shared_ptr<Recipe> recipe = recipe_of_rows(type, source, fill);
  recipe->bounds = {-sign, mask - sign};
  return Tensor::deferred(recipe);
}

}  // namespace detc
