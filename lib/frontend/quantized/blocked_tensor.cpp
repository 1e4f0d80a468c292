#include "frontend/quantized/blocked_tensor.h"

#include <cstring>

#include "frontend/quantized/floats.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace detc {
namespace {

Strided decode(const BlockedTensor& blocks, const Box& box) {
  const int64_t first = box.start.back(), length = box.size.back();
  Box cover = box;
  cover.start.back() = first / blocks.block;
  cover.size.back() = ceil_div(first + length, blocks.block) - cover.start.back();
  const Tensor codes = dense(read_box(blocks.codes, box));
  const Tensor scales = as_f32(read_box(blocks.scales, cover));
  const Tensor offsets = blocks.offsets ? as_f32(read_box(*blocks.offsets, cover)) : scales;
  const int sign = is_signed(codes.type().dtype) ? -INT8_MIN : 0;
  const std::span<const std::byte> bytes = codes.bytes();
  const std::span<const float> scale = floats_of(scales), offset = floats_of(offsets);

  Tensor result({DType::F32, box.size});
  for (int64_t i = 0; i < std::ssize(bytes); ++i) {
    const int64_t block =
        i / length * cover.size.back() + (first % blocks.block + i % length) / blocks.block;
    float value = float((std::to_integer<int>(bytes[i]) ^ sign) - sign) * scale[block];
    if (blocks.offsets) value += offset[block];
    std::memcpy(result.mutable_data() + i * sizeof value, &value, sizeof value);
  }
  return strided(result);
}

}  // namespace

Tensor value_of(const BlockedTensor& blocks) {
  const auto part = [](const Tensor& tensor) { return cat(tensor.type(), identity_of(tensor)); };
  const auto recipe = std::make_shared<Recipe>();
  recipe->type = {DType::F32, blocks.codes.type().shape};
  recipe->read = std::bind_front(decode, blocks);
  recipe->identity =
      cat("blocks of ", blocks.block, '(', part(blocks.codes), ',', part(blocks.scales), ',',
          blocks.offsets ? part(*blocks.offsets) : "", ')');
  recipe->cost = 1;
  recipe->blocks = std::make_shared<const BlockedTensor>(blocks);
  return Tensor::deferred(recipe);
}

const BlockedTensor* blocks_of(const Tensor& tensor) {
  const Recipe* recipe = tensor.recipe();
  return recipe != nullptr && recipe->type == tensor.type() ? recipe->blocks.get() : nullptr;
}

}  // namespace detc
