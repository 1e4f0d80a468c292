#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensor/dtype.h"

namespace detc {

/// Sizes, axes or strides: one entry per axis.
using Dims = std::vector<int64_t>;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

int64_t product(std::span<const int64_t> sizes);
/// Row-major strides, in elements.
Dims strides_of(const Dims& shape);

struct TensorType {
  DType dtype = DType::F32;
  Dims shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t elements() const { return product(shape); }
  int64_t bytes() const { return elements() * size_of(dtype); }
  auto operator<=>(const TensorType&) const = default;
};

/// "f32[32,128]".
std::string to_string(const TensorType& type);

struct Recipe;

/// A row-major array in host memory, aligned at least to its element size. Copies share the
/// bytes, which may be part of a mapped file. A deferred tensor computes and keeps its bytes when
/// they are first asked for: deferred.h reads one without that.
class Tensor {
 public:
  Tensor() = default;
  /// Zero-filled, writable and aligned to 64 bytes.
  explicit Tensor(TensorType type);
  /// Read-only bytes that `data` keeps alive.
  Tensor(TensorType type, std::shared_ptr<const std::byte> data);
  static Tensor deferred(std::shared_ptr<const Recipe> recipe);

  const TensorType& type() const { return type_; }
  /// Null unless the tensor is deferred.
  const Recipe* recipe() const { return recipe_.get(); }
  std::span<const std::byte> bytes() const { return {data(), size_t(type_.bytes())}; }
  /// Only for filling a tensor that was just allocated.
  std::byte* mutable_data() { return const_cast<std::byte*>(data_.get()); }
  /// The same bytes under another shape.
  Tensor reshaped(Dims shape) const;

  /// An element's bits, zero-extended.
  uint64_t bits(int64_t element) const;
  void set_bits(int64_t element, uint64_t bits);

  /// The same type and the same bits.
  bool operator==(const Tensor& other) const;

 private:
  const std::byte* data() const;

  TensorType type_;
  std::shared_ptr<const std::byte> data_;
  std::shared_ptr<const Recipe> recipe_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace detc
