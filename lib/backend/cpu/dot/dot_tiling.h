#pragma once

#include "backend/cpu/common/tiling.h"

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
  /// Whether `a` is contiguous along its rows, and `b` along the depth.
  bool transpose_a, transpose_b;
  /// The depth is a whole number of these, along each of which `a`'s index does not wrap around.
  int64_t segment;
  /// Whether a tile goes from its registers straight through the epilogue, which is then unrolled.
  bool finishes_in_registers;
  /// Otherwise, the lanes that the epilogue takes at a time.
  int finish_width;
};

DotTiling choose_dot_tiling(const Kernel& kernel, const CpuMachine& machine);

}  // namespace detc::cpu
