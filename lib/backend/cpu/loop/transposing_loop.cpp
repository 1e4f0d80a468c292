#include "backend/cpu/common/tiling.h"
#include "backend/cpu/loop/loop.h"
#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"

namespace detc::cpu {

// A block is loaded down its columns, in squares that are transposed in registers, into scratch
// memory. It is then computed along its rows, so both sides move whole cache lines.
Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape) {
  constexpr int kSide = kShortestTransposedAxis, kSquares = 8, kBlock = kSide * kSquares;
  constexpr int kStride = kBlock + 16;
  const auto down = Tiling::with_blocks_of(shape.tall, kSide, kSquares);
  const auto across = Tiling::with_blocks_of(shape.wide, kSide, kSquares);
  const Shape blocks = {shape.outer * shape.middle, down.blocks, across.blocks};
  const int64_t block_cost = down.block_size() * across.block_size() * cost_per_element(kernel);
  const auto tasks = Tiling::with_blocks_of(product(blocks), 1, kTaskCost / block_cost);
  const int64_t stride = std::max<int64_t>(kStride, across.block_size());

  const auto emit_block = [=](Frame& frame, const Position& block) {
    std::vector<Pointer> buffers;
    buffers.reserve(shape.loads.size());
    for (ExprId id : shape.loads)
      buffers.push_back(frame.allocate(frame.kernel()[id].dtype, down.block_size() * stride));
    across.for_each(frame, block[2], [&](const Index& column, const Index& x, const Size& columns) {
      down.for_each(frame, block[1], [&](const Index& row, const Index& y, const Size& rows) {
        for (size_t i = 0; i < buffers.size(); ++i) {
          std::vector<Reg> lines(kSide);
          for (int j = 0; j < kSide; ++j) {
            const Index element =
                shape.element(block[0], row + lanes(kSide), column + min(j, columns - 1));
            lines[j] = splat(Elements(frame, {element}).limit_lanes(rows)[shape.loads[i]], kSide);
          }
          lines = transposed(lines);
          for (int j = 0; j < rows.high(); ++j)
            store(frame.address(buffers[i], (y + j) * stride + x), lines[j]);
        }
      });
    });
    down.for_each(frame, block[1], [&](const Index& row, const Index& y, const Size& rows) {
      frame.loop(rows, [&](const Index& j) {
        across.for_each(
            frame, block[2], [&](const Index& column, const Index& x, const Size& columns) {
              Elements at =
                  Elements(frame, {shape.element(block[0], row + j, column + lanes(kSide))})
                      .limit_lanes(columns);
              for (size_t i = 0; i < buffers.size(); ++i) {
                at.provide(shape.loads[i],
                           load(frame.address(buffers[i], (y + j) * stride + x), kSide));
              }
              at.store_all();
            });
      });
    });
  };
  const auto emit = [=](Frame& frame) {
    tasks.for_each(frame, frame.task(), [&](const Index& number, const Index&, const Size&) {
      emit_block(frame, unflatten(number, blocks));
    });
  };
  return {"transpose", {{tasks.blocks, emit}}};
}

}  // namespace detc::cpu
