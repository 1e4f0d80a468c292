#pragma once

#include <functional>
#include <vector>

#include "backend/emit/schedule.h"
#include "backend/heroes/extents.h"

namespace detc::cpu {

/// Roughly the instructions, counted per element, that make a task worth handing to a thread.
inline constexpr int64_t kTaskCost = 1 << 16;

/// The blocks that a product is cut into, if it is large enough. Fewer than the cores, since each
/// block packs its operands again.
inline int64_t enough_blocks(const CpuMachine& machine) { return ceil_div(machine.cores, 2); }

/// An extent cut into tiles of one size but for the last, and those dealt evenly into blocks.
struct Tiling {
  Size extent = 1;
  int64_t tile = 1;
  Size blocks = 1;
  /// No block has more tiles, at any sizes.
  int64_t most_tiles = INT64_MAX;

  /// With at most `tiles` tiles in a block. An extent of 0 has no blocks.
  static Tiling with_blocks_of(const Size& extent, int64_t tile, const Size& tiles);

  Size tiles() const { return ceil_div(extent, tile); }
  /// The most elements in a block at any sizes, counting the last tile as whole.
  int64_t block_size() const;

  /// A tile's first element, counted from the extent's start and from the block's, and its size,
  /// which is never 0. Only that of the last tile can depend on the sizes of the run.
  using Visitor = std::function<void(const Index& start, const Index& offset, const Size& size)>;
  /// Loops over a block's tiles. The short one gets code of its own.
  void for_each(Frame& frame, const Index& block, const Visitor& visit) const;
};

/// Loops over all tiles of an extent.
void for_each_tile(Frame& frame, const Size& extent, int64_t tile,
                   const std::function<void(const Index& start, const Size& size)>& visit);

/// Branches to code of its own for each value above 0 that a small size can have, rounded up to a
/// multiple of `step`.
void for_each_value(Frame& frame, const Size& size, int64_t step,
                    const std::function<void(int64_t)>& visit);

/// An axis as `outer` straight runs of `inner` elements, along which vectors lie.
struct Runs {
  Size outer, inner;
};
/// One run of the whole axis, if the straight ones are too short for a vector.
Runs runs_of(const Kernel& kernel, int axis);

/// Transposes a square of vectors, whose number is a power of two.
std::vector<Reg> transposed(std::vector<Reg> rows);

}  // namespace detc::cpu
