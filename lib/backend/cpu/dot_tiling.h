#pragma once

#include "backend/cpu/tiling.h"

namespace detc::cpu {

/// How a dot is cut up: by rule from its shape and the target, and never changing a bit.
struct DotTiling {
  /// Lanes per vector.
  int width;
  /// Tiles fill the registers, and blocks the second-level cache.
  Tiling rows, columns;
  /// The blocks of all batches, dealt into tasks.
  Tiling tasks;
  int unroll;
  /// Whether an operand is copied to scratch memory, a run at a time, or read where it lies.
  bool pack_a, pack_b;
  /// Whether `b` is contiguous along the depth, so that packing it transposes.
  bool transpose_b;
};

DotTiling choose_dot_tiling(const Kernel& kernel, const Target& target);

}  // namespace detc::cpu
