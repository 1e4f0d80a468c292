#include "tensor/tensor.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "support/error.h"
#include "tensor/deferred.h"

namespace detc {

int64_t product(std::span<const int64_t> sizes) {
  if (std::ranges::find(sizes, 0) != sizes.end()) return 0;  // The others may overflow.
  int64_t result = 1;
  for (int64_t size : sizes) result *= size;
  return result;
}

Dims strides_of(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

std::string to_string(const TensorType& type) {
  return cat(type.dtype, '[', join(type.shape, ","), ']');
}

Tensor::Tensor(TensorType type) : type_(std::move(type)) {
  constexpr int64_t kAlignment = 64;
  const int64_t bytes = round_up(std::max<int64_t>(type_.bytes(), 1), kAlignment);
  void* memory = std::aligned_alloc(kAlignment, bytes);
  if (memory == nullptr) fail_system("out of memory: ", type_, " needs ", bytes, " bytes");
  std::memset(memory, 0, bytes);
  data_.reset(static_cast<std::byte*>(memory), std::free);
}

Tensor::Tensor(TensorType type, std::shared_ptr<const std::byte> data)
    : type_(std::move(type)), data_(std::move(data)) {}

Tensor Tensor::deferred(std::shared_ptr<const Recipe> recipe) {
  Tensor tensor(recipe->type, nullptr);
  tensor.recipe_ = std::move(recipe);
  return tensor;
}

const std::byte* Tensor::data() const { return recipe_ ? recipe_->kept().data() : data_.get(); }

Tensor Tensor::reshaped(Dims shape) const {
  Tensor same = *this;
  same.type_.shape = std::move(shape);
  return same;
}

uint64_t Tensor::bits(int64_t element) const {
  const int size = size_of(type_.dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, data() + element * size, size);
  return bits;
}

void Tensor::set_bits(int64_t element, uint64_t bits) {
  const int size = size_of(type_.dtype);
  std::memcpy(mutable_data() + element * size, &bits, size);
}

bool Tensor::operator==(const Tensor& other) const {
  if (type_ != other.type_) return false;
  if (recipe_ && other.recipe_ && recipe_->identity == other.recipe_->identity) return true;
  return data() == other.data() || std::memcmp(data(), other.data(), type_.bytes()) == 0;
}

}  // namespace detc
