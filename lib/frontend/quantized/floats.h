#pragma once

#include "tensor/strided.h"

namespace detc {

/// Elements that are `f32` or halves, as a row-major `f32` tensor.
Tensor as_f32(const Strided& view);

/// The elements of an `f32` tensor.
inline std::span<const float> floats_of(const Tensor& tensor) {
  return {reinterpret_cast<const float*>(tensor.bytes().data()), size_t(tensor.type().elements())};
}

}  // namespace detc
