#include "frontend/quantized/floats.h"

#include <cstring>

#include "tensor/float16.h"

namespace detc {
namespace {

const std::vector<float>& every_f16() {
  static const std::vector<float> values = [] {
    std::vector<float> all(size_t{UINT16_MAX} + 1);
    for (size_t bits = 0; bits < all.size(); ++bits) all[bits] = f16_to_f32(uint16_t(bits));
    return all;
  }();
  return values;
}

}  // namespace

Tensor as_f32(const Strided& view) {
  Tensor stored = dense(view);
  if (view.type.dtype == DType::F32) return stored;
  Tensor wide({DType::F32, view.type.shape});
  const float* table = view.type.dtype == DType::F16 ? every_f16().data() : nullptr;
  const std::byte* from = stored.bytes().data();
  std::byte* to = wide.mutable_data();
  for (int64_t i = 0, count = view.type.elements(); i < count; ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, from + i * sizeof bits, sizeof bits);
    const float value = table != nullptr ? table[bits] : bf16_to_f32(bits);
    std::memcpy(to + i * sizeof value, &value, sizeof value);
  }
  return wide;
}

}  // namespace detc
