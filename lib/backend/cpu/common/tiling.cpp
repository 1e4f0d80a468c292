#include "backend/cpu/common/tiling.h"

#include "backend/emit/analysis.h"

namespace detc::cpu {

Tiling Tiling::with_blocks_of(const Size& extent, int64_t tile, const Size& tiles) {
  // `for_each` multiplies a block's number by the count of tiles.
  constexpr int64_t kMaxBlocks = 1 << 14;
  const Size each = max(tiles, 1);
  const Size blocks = ceil_div(ceil_div(extent, tile), each);
  if (blocks.high() <= kMaxBlocks || extent.high() < int64_t{1} << 31) {
    return {extent, tile, blocks, each.high()};
  }
  return {extent, tile, min(blocks, kMaxBlocks),
          ceil_div(ceil_div(extent.high(), tile), kMaxBlocks)};
}

int64_t Tiling::block_size() const {
  return std::min(most_tiles, ceil_div(tiles().high(), std::max<int64_t>(blocks.low(), 1))) * tile;
}

void Tiling::for_each(Frame& frame, const Index& block, const Visitor& visit) const {
  // A ranged extent that fills one tile at most needs only the code of a short one.
  const Size whole = !extent.is_fixed() && extent.high() <= tile ? 0 : extent / tile;
  const Size rest = extent - whole * tile;
  const auto start_of = [&](const Index& number) {
    return most_tiles == 1 ? number : number * tiles() / blocks;
  };
  const Index first = start_of(block);
  const auto offset = [&](const Index& number) {
    if (blocks == 1) return number * tile;
    return frame.variable(frame.value(number - first), block_size() / tile) * tile;
  };
  const Reg end = frame.value(start_of(block + 1), DType::I64);
  const Reg last = rest == 0 ? end : minimum(end, frame.value(whole, DType::I64));
  frame.loop(frame.value(first), last, whole,
             [&](const Index& number) { visit(number * tile, offset(number), tile); });
  frame.if_sizes(rest > 0, [&] {
    frame.only_if(equals(block, blocks - 1), [&] { visit(whole * tile, offset(whole), rest); });
  });
}

void for_each_tile(Frame& frame, const Size& extent, int64_t tile,
                   const std::function<void(const Index&, const Size&)>& visit) {
  Tiling{extent, tile}.for_each(
      frame, 0, [&](const Index& start, const Index&, const Size& size) { visit(start, size); });
}

void for_each_value(Frame& frame, const Size& size, int64_t step,
                    const std::function<void(int64_t)>& visit) {
  const std::function<void(int64_t)> from = [&](int64_t value) {
    if (value >= size.high()) return visit(value);
    frame.if_sizes(size <= value, [&] { visit(value); }, [&] { from(value + step); });
  };
  from(round_up(std::max<int64_t>(size.low(), 1), step));
}

Runs runs_of(const Kernel& kernel, int axis) {
  constexpr int64_t kShortestRun = 3;
  const Size run = straight_run(kernel, axis);
  if (run.high() < kShortestRun) return {1, kernel.extents[axis]};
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
