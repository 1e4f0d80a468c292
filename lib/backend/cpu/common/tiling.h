#pragma once

#include <functional>
#include <vector>

#include "backend/emit/frame.h"

namespace detc::cpu {

/// Roughly the instructions, counted per element, that make a task worth handing to a thread.
inline constexpr int64_t kTaskCost = 1 << 16;

/// The blocks that a product is cut into, if it is large enough. Fewer than the cores, since each
/// block packs its operands again.
inline int64_t enough_blocks(const CpuMachine& machine) { return ceil_div(machine.cores, 2); }

/// An extent cut into tiles of one size but for the last, and those dealt evenly into blocks.
struct Tiling {
  int64_t extent = 1;
  int64_t tile = 1;
  int64_t blocks = 1;

  /// With at most `tiles` tiles in a block.
  static Tiling with_blocks_of(int64_t extent, int64_t tile, int64_t tiles);

  int64_t tiles() const { return ceil_div(extent, tile); }
  /// The most elements in a block, counting the last tile as whole.
  int64_t block_size() const { return ceil_div(tiles(), blocks) * tile; }

  /// A tile's first element, counted from the extent's start and from the block's, and its size.
  using Visitor = std::function<void(const Index& start, const Index& offset, int64_t size)>;
  /// Loops over a block's tiles. The short one gets code of its own.
  void for_each(Frame& frame, const Index& block, const Visitor& visit) const;
};

/// Loops over all tiles of an extent.
void for_each_tile(Frame& frame, int64_t extent, int64_t tile,
                   const std::function<void(const Index& start, int64_t size)>& visit);

/// The narrowest vector that holds `size` elements.
int width_for(int64_t size);

/// An axis as `outer` straight runs of `inner` elements, along which vectors lie.
struct Runs {
  int64_t outer, inner;
};
/// One run of the whole axis, if the straight ones are too short for a vector.
Runs runs_of(const Kernel& kernel, int axis);

/// Transposes a square of vectors, whose number is a power of two.
std::vector<Reg> transposed(std::vector<Reg> rows);

}  // namespace detc::cpu
