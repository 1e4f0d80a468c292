#include <algorithm>
#include <bit>

#include "backend/analysis.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/schedules.h"
#include "backend/elements.h"

namespace detc::cuda {
namespace {

constexpr int kThreads = 256;

/// One side of a tile, and the neighbours along it that a thread moves at once.
struct Side {
  int64_t extent;
  int length;
  int width = 1;

  int64_t tiles() const { return ceil_div(extent, length); }
};

struct TileShape {
  Side down, across;
  /// Between columns in shared memory.
  int pitch;
};

TileShape choose_tile(const Kernel& kernel, const Transposition& shape) {
  constexpr int kLargeSide = 64, kNarrowTile = 2048;
  const int size = widest_access(kernel, kElement);
  const int64_t shorter = std::min(shape.tall, shape.wide),
                longer = std::max(shape.tall, shape.wide);
  const bool large =
      shorter >= kLargeSide && kernel.extents[kElement] >= (size < 4 ? 1 << 18 : 1 << 21);
  TileShape tile{{shape.tall, large ? kLargeSide : kWarp},
                 {shape.wide, large ? kLargeSide : kWarp}};
  if (shorter < kLargeSide && shorter % kWarp != 0 && longer >= kLargeSide) {
    // A tile takes the short side whole, so that its lines there follow each other in memory.
    const int length = int(std::bit_floor(uint64_t(std::min(longer, kNarrowTile / shorter))));
    tile.down.length = shape.tall == shorter ? int(shorter) : length;
    tile.across.length = shape.tall == shorter ? length : int(shorter);
  }
  // An odd number of words puts each of a row's elements in a bank of its own.
  const int per_word = std::max(1, 4 / size);
  tile.pitch = int(ceil_div(tile.down.length, per_word) | 1) * per_word;
  if (large && size < 4) {
    const int width = kAccessBytes / size;
    if (shape.tall % width == 0) tile.down.width = width;
    if (shape.wide % width == 0) tile.across.width = width;
  }
  return tile;
}

/// Visits a thread's places: one of the `lines`, and the start of a vector `along` it.
void for_each_place(Frame& frame, const Index& thread, const Side& lines, const Side& along,
                    const std::function<void(const Index&, const Index&)>& visit) {
  const int vectors = along.length / along.width, count = lines.length * vectors;
  if (vectors == 2 * kWarp && lines.length % (kThreads / kWarp) == 0) {
    // A warp takes a whole line.
    for (int line = 0; line < lines.length; line += kThreads / kWarp) {
      for (int first = 0; first < vectors; first += kWarp) {
        visit(thread / kWarp + line, (thread % kWarp + first) * along.width);
      }
    }
    return;
  }
  for (int first = 0; first < count; first += kThreads) {
    frame.only_if({thread + first, count}, [&] {
      const Index item = frame.clamp(thread + first, count);
      visit(item / vectors, item % vectors * along.width);
    });
  }
}

}  // namespace

// A tile is loaded down its columns and computed along its rows, through shared memory.
Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape) {
  const TileShape size = choose_tile(kernel, shape);
  const Dims tiles = {shape.outer * shape.middle, size.down.tiles(), size.across.tiles()};

  const auto emit = [=](Frame& frame) {
    const Position tile = unflatten(frame.task(), tiles);
    const Index thread = frame.variable(thread_number(), kThreads);
    const Index top = tile[1] * size.down.length, left = tile[2] * size.across.length;
    // Past an edge it names the edge, so that loads need no branch.
    const auto inside = [&](const Index& first, int64_t extent, int width = 1) {
      return frame.clamp(first / width, extent / width) * width + lanes(width);
    };
    std::vector<Pointer> buffers;
    buffers.reserve(shape.loads.size());
    for (ExprId id : shape.loads) {
      buffers.push_back(frame.allocate(frame.kernel()[id].dtype, size.across.length * size.pitch));
    }
    const auto slot = [&](size_t i, const Index& down, const Index& across) {
      return frame.address(buffers[i], across * size.pitch + down);
    };

    for_each_place(
        frame, thread, size.across, size.down, [&](const Index& across, const Index& down) {
          const Index row = inside(top + down, shape.tall, size.down.width);
          Elements at(frame, {shape.element(tile[0], row, inside(left + across, shape.wide))});
          for (size_t i = 0; i < buffers.size(); ++i) {
            for (int j = 0; j < size.down.width; ++j) {
              store(slot(i, down + j, across), lane(at[shape.loads[i]], j));
            }
          }
        });
    block_barrier();
    for_each_place(
        frame, thread, size.down, size.across, [&](const Index& down, const Index& across) {
          frame.only_if({top + down, shape.tall}, [&] {
            frame.only_if({left + across, shape.wide}, [&] {
              const Index row = inside(top + down, shape.tall);
              Elements at(frame,
                          {shape.element(tile[0], row,
                                         inside(left + across, shape.wide, size.across.width))});
              for (size_t i = 0; i < buffers.size(); ++i) {
                std::vector<Reg> elements(size.across.width);
                for (int j = 0; j < size.across.width; ++j)
                  elements[j] = load(slot(i, down, across + j));
                at.provide(shape.loads[i], from_lanes(elements));
              }
              at.store_all();
            });
          });
        });
  };
  return {"transpose", {{product(tiles), emit, kThreads}}};
}

}  // namespace detc::cuda
