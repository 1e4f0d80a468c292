#pragma once

#include <span>

#include "frontend/ir/size.h"

namespace detc {

/// A size for each axis.
struct Shape : std::vector<Size> {
  using vector::vector;
  Shape(const Dims& sizes) : vector(sizes.begin(), sizes.end()) {}

  bool is_fixed() const;
  /// Throws as `Size::fixed` does.
  Dims fixed() const;
  /// The upper bound of each.
  Dims high() const;
  Dims at(const DimValues& values) const;
  using vector::at;

  friend bool operator==(const Shape& a, const Shape& b) { return std::is_eq(compare(a, b)); }
  friend std::strong_ordering compare(const Shape& a, const Shape& b);
};

Size product(std::span<const Size> sizes);
/// Row-major strides, in elements.
Shape strides_of(const Shape& shape);

/// The type of a node: a `TensorType` whose sizes may be chosen at run time. Its elements are dense
/// at those sizes.
struct ValueType {
  ValueType() = default;
  ValueType(DType dtype, Shape shape) : dtype(dtype), shape(std::move(shape)) {}
  ValueType(const TensorType& type) : dtype(type.dtype), shape(type.shape) {}

  DType dtype = DType::F32;
  Shape shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  Size elements() const { return product(shape); }
  Size bytes() const { return elements() * size_of(dtype); }
  bool is_fixed() const { return shape.is_fixed(); }
  TensorType fixed() const { return {dtype, shape.fixed()}; }
  TensorType high() const { return {dtype, shape.high()}; }
  /// What `InputSpec::sizes` holds.
  std::vector<Formula> formulas() const;

  friend bool operator==(const ValueType&, const ValueType&) = default;
  /// An order for sorting.
  friend std::strong_ordering operator<=>(const ValueType& a, const ValueType& b) {
    return a.dtype != b.dtype ? a.dtype <=> b.dtype : compare(a.shape, b.shape);
  }
};

/// "f32[batch,128]".
std::string to_string(const ValueType& type);

}  // namespace detc
