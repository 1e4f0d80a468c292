#pragma once

#include "tensor/tensor.h"

namespace detc {

/// The positions from `start` up to `start + size`, on each axis.
struct Box {
  Dims start, size;
};

inline Box whole_box(const Dims& shape) { return {Dims(shape.size(), 0), shape}; }

/// Elements at regular steps in memory, which need not be aligned.
struct Strided {
  TensorType type;
  /// In elements. They may be zero or negative.
  Dims strides;
  /// The element at position 0. It keeps the others alive.
  std::shared_ptr<const std::byte> first;

  void advance(int64_t elements) { first = {first, first.get() + elements * size_of(type.dtype)}; }
};

/// All of `tensor`, in place.
Strided strided(const Tensor& tensor);
/// A part of `view`, in place.
Strided narrowed(Strided view, const Box& box);
/// The elements, row-major. They are copied only if they do not lie so already.
Tensor dense(const Strided& view);
/// Copies the elements into `target`, which was just allocated, from the position `start` on.
void copy_into(Tensor& target, const Dims& start, const Strided& view);

}  // namespace detc
