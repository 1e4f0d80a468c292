#include "backend/cpu/common/tiling.h"

#include <bit>

#include "backend/emit/analysis.h"

namespace detc::cpu {

Tiling Tiling::with_blocks_of(int64_t extent, int64_t tile, int64_t tiles) {
  // `for_each` multiplies a block's number by the count of tiles.
  constexpr int64_t kMaxBlocks = 1 << 14;
  const int64_t blocks = ceil_div(ceil_div(extent, tile), std::max<int64_t>(tiles, 1));
  return {extent, tile, blocks <= kMaxBlocks || extent < int64_t{1} << 31 ? blocks : kMaxBlocks};
}

void Tiling::for_each(Frame& frame, const Index& block, const Visitor& visit) const {
  const int64_t whole = extent / tile;
  const Index first = block * tiles() / blocks;
  const auto offset = [&](const Index& number) {
    if (blocks == 1) return number * tile;
    return frame.variable(frame.value(number - first), block_size() / tile) * tile;
  };
  const Reg last = minimum(frame.value((block + 1) * tiles() / blocks), frame.value(whole));
  frame.loop(frame.value(first), last, whole,
             [&](const Index& number) { visit(number * tile, offset(number), tile); });
  if (whole == tiles()) return;
  frame.only_if(equals(block, blocks - 1),
                [&] { visit(whole * tile, offset(whole), extent % tile); });
}

void for_each_tile(Frame& frame, int64_t extent, int64_t tile,
                   const std::function<void(const Index&, int64_t)>& visit) {
  Tiling{extent, tile}.for_each(
      frame, 0, [&](const Index& start, const Index&, int64_t size) { visit(start, size); });
}

int width_for(int64_t size) { return int(std::bit_ceil(uint64_t(size))); }

Runs runs_of(const Kernel& kernel, int axis) {
  constexpr int64_t kShortestRun = 3;
  const int64_t run = straight_run(kernel, axis);
  if (run < kShortestRun) return {1, kernel.extents[axis]};
  return {kernel.extents[axis] / run, run};
}

std::vector<Reg> transposed(std::vector<Reg> rows) {
  const int size = int(rows.size());
  // Swaps the off-diagonal quarters of ever larger squares.
  for (int half = 1; half < size; half *= 2) {
    std::vector<int> upper(size), lower(size);
    for (int j = 0; j < size; ++j) {
      upper[j] = (j & half) != 0 ? size + j - half : j;
      lower[j] = upper[j] + half;
    }
    for (int i = 0; i < size; ++i) {
      if ((i & half) != 0) continue;
      const Reg a = rows[i], b = rows[i + half];
      rows[i] = pick_lanes(a, b, upper);
      rows[i + half] = pick_lanes(a, b, lower);
    }
  }
  return rows;
}

}  // namespace detc::cpu
