#include "backend/cpu/bytes/block_tiling.h"

#include <algorithm>

#include "backend/emit/analysis.h"
#include "frontend/ir/products.h"

namespace detc::cpu {
namespace {

/// Blocks of rows are cut at multiples of this.
constexpr int64_t kMostGroupRows = 4;
/// Reading a weight from memory takes as long as this many rows of products.
constexpr int64_t kRowsPerLoad = 8;
/// The least work that is worth a task.
constexpr int64_t kTaskProducts = 1 << 18;

int64_t depth_of(const Kernel& kernel) { return kernel.extents[kDepth].fixed(); }

/// The parts of K that keep the cores busy with few rows.
int64_t parts_of_depth(const Kernel& kernel, const CpuMachine& machine) {
  const int64_t strips =
      kernel.extents[kBatch].high() * ceil_div(kernel.extents[kN].high(), kStrip);
  // A part must also pay for the step that joins them.
  const int64_t worthwhile = kRowsPerLoad * kStrip * depth_of(kernel) / (2 * kTaskProducts);
  return std::max<int64_t>(std::min(enough_blocks(machine) / strips, worthwhile), 1);
}

void fill_registers(BlockTiling& tiling, const Kernel& kernel, const CpuMachine& machine) {
  // Half of the registers hold weights.
  tiling.vectors = std::min<int64_t>(machine.vector_registers / 2 / tiling.sums.words(), 2);
  // A sum of whole words is one long chain, and several must overlap. Offsets take registers too,
  // and on Arm so do each row's words.
  const int64_t chains =
      takes_unsigned_x(machine) && !has_offsets(kernel) && tiling.width == kPanelWidth ? 8 : 4;
  tiling.group = multiplies_words(machine) ? chains / tiling.vectors : 1;
}

/// The most rows of a block. Each block reads the weights again.
int64_t block_rows(const Kernel& kernel, const CpuMachine& machine) {
  // A run of this many rows and their sums fit the first-level cache.
  constexpr int64_t kMostRows = 64, kFewestRows = 16;
  // With few columns, it takes more blocks of rows to keep the cores busy.
  const bool is_narrow = kernel.extents[kN].high() <= machine.cores * kStrip;
  return std::clamp(machine.core_cache_bytes / 4 / depth_of(kernel), kFewestRows,
                    is_narrow ? kMostRows / 2 : kMostRows);
}

void cut_blocks(BlockTiling& tiling, const Kernel& kernel, const Size& m,
                const CpuMachine& machine) {
  const Size &batch = kernel.extents[kBatch], &n = kernel.extents[kN];
  const int64_t depth = depth_of(kernel), rows = block_rows(kernel, machine);
  tiling.rows = Tiling::with_blocks_of(m, kMostGroupRows, rows / kMostGroupRows);
  const int64_t parts = m.high() <= kMostSplitRows ? parts_of_depth(kernel, machine) : 1;
  tiling.runs = {ceil_div(depth, kChainRun), 1, parts};

  // Each block of columns copies the rows again, so there are no more than the cores need, and many
  // rows serve several strips.
  constexpr int64_t kStripsPerCopy = 4;
  const Size strips = ceil_div(n, kStrip), row_blocks = batch * tiling.rows.blocks;
  const Size products = clamp(m, kRowsPerLoad, rows) * strips * (kStrip * depth / parts);
  const Size wanted = min(products / kTaskProducts, ceil_div(machine.cores, max(row_blocks, 1)));
  const Size most = ceil_div(strips, clamp(m / kMostGroupRows, 1, kStripsPerCopy));
  tiling.columns = {n, kStrip, min(max(wanted, 1), most)};
  tiling.tasks = Tiling::with_blocks_of(row_blocks * tiling.columns.blocks * parts, 1,
                                        kTaskProducts / max(products, 1));
}

}  // namespace

bool has_offsets(const Kernel& kernel) {
  return std::ssize(kernel[product_of(kernel)].operands) > block_dot_operand::kBOffsets;
}

bool splits_depth(const Kernel& kernel, const CpuMachine& machine) {
  return parts_of_depth(kernel, machine) > 1;
}

BlockTiling choose_block_tiling(const Kernel& kernel, const Size& m, const CpuMachine& machine) {
  BlockTiling tiling{{kernel.bytes, machine}, int(machine.vector_bytes / kWordBytes)};
  fill_registers(tiling, kernel, machine);
  cut_blocks(tiling, kernel, m, machine);
  return tiling;
}

}  // namespace detc::cpu
