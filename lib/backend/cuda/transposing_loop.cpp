#include "backend/cuda/gpu.h"
#include "backend/cuda/schedules.h"
#include "backend/elements.h"

namespace detc::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kLinesAtOnce = kThreads / kWarp;

}  // namespace

// A tile is loaded down its columns and computed along its rows, through shared memory.
Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape) {
  const bool large = shape.tall >= 64 && shape.wide >= 64 && kernel.extents[kElement] >= 1 << 21;
  const int side = large ? 64 : 32;
  const Dims tiles = {shape.outer * shape.middle, ceil_div(shape.tall, side),
                      ceil_div(shape.wide, side)};

  const auto emit = [=](Frame& frame) {
    const Position tile = unflatten(frame.task(), tiles);
    const Index thread = frame.variable(thread_number(), kThreads);
    // Visits this thread's places: a line, and a position along it.
    const auto for_each_place = [&](const std::function<void(const Index&, const Index&)>& visit) {
      for (int line = 0; line < side; line += kLinesAtOnce) {
        for (int along = 0; along < side; along += kWarp)
          visit(thread / kWarp + line, thread % kWarp + along);
      }
    };
    // Past an edge it names the edge, so that loads need no branch.
    const auto element = [&](const Index& down, const Index& across) {
      return Elements(frame, {shape.element(tile[0], frame.clamp(tile[1] * side + down, shape.tall),
                                            frame.clamp(tile[2] * side + across, shape.wide))});
    };
    std::vector<Pointer> buffers;
    buffers.reserve(shape.loads.size());
    for (ExprId id : shape.loads)
      buffers.push_back(frame.allocate(frame.kernel()[id].dtype, side * (side + 1)));
    // The odd stride puts each of a column's elements in a bank of its own.
    const auto slot = [&](size_t i, const Index& down, const Index& across) {
      return frame.address(buffers[i], across * (side + 1) + down);
    };

    for_each_place([&](const Index& across, const Index& down) {
      Elements at = element(down, across);
      for (size_t i = 0; i < buffers.size(); ++i) store(slot(i, down, across), at[shape.loads[i]]);
    });
    block_barrier();
    for_each_place([&](const Index& down, const Index& across) {
      frame.only_if({tile[1] * side + down, shape.tall}, [&] {
        frame.only_if({tile[2] * side + across, shape.wide}, [&] {
          Elements at = element(down, across);
          for (size_t i = 0; i < buffers.size(); ++i)
            at.provide(shape.loads[i], load(slot(i, down, across)));
          at.store_all();
        });
      });
    });
  };
  return {"transpose", {{product(tiles), emit, kThreads}}};
}

}  // namespace detc::cuda
