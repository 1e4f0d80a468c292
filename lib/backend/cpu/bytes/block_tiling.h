#pragma once

#include "backend/cpu/bytes/term_sums.h"
#include "backend/cpu/common/tiling.h"
#include "opt/passes/prepack.h"

namespace detc::cpu {

/// The columns that go down K together.
inline constexpr int64_t kStrip = 2 * kPanelWidth;

/// How a block dot is cut up. Only the registers' part depends on the instructions, so that a
/// target and its extension have the same tasks.
struct BlockTiling {
  TermSums sums;
  int width;
  /// The vectors of columns whose weights for one term are in registers at a time.
  int64_t vectors;
  /// The rows that are multiplied by those side by side.
  int64_t group;
  Tiling rows, columns;
  /// The runs of the chain. If there is more than one block of them, a second step joins the runs.
  Tiling runs;
  /// The blocks of all batches, dealt into tasks.
  Tiling tasks;
};

/// Whether a block dot's weights have offsets.
bool has_offsets(const Kernel& kernel);

/// Up to this many rows, a block dot with too few columns for the cores is split along K.
inline constexpr int64_t kMostSplitRows = 8;
bool splits_depth(const Kernel& kernel, const CpuMachine& machine);

/// For the runs in which the kernel has `m` rows.
BlockTiling choose_block_tiling(const Kernel& kernel, const Size& m, const CpuMachine& machine);

}  // namespace detc::cpu
