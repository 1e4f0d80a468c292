#include <algorithm>
#include <bit>

#include "backend/cuda/common/aligned_sizes.h"
#include "backend/cuda/common/vectors.h"
#include "backend/cuda/loop/loop.h"
#include "backend/emit/analysis.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

constexpr int kThreads = 256;
/// Of a large tile, and the least that both sides have where a large or an odd tile is taken.
constexpr int kLargeSide = 64;

/// One side of a tile, and the neighbours along it that a thread moves at once.
struct Side {
  Size extent;
  int length;
  int width = 1;

  Size tiles() const { return ceil_div(extent, length); }
};

struct TileShape {
  Side down, across;
  /// Between columns in shared memory.
  int pitch;
};

TileShape choose_tile(const Kernel& kernel, const Transposition& shape, bool large) {
  constexpr int kNarrowTile = 2048;
  const int size = widest_access(kernel, kElement);
  const int64_t shorter = std::min(shape.tall.high(), shape.wide.high()),
                longer = std::max(shape.tall.high(), shape.wide.high());
  TileShape tile{{shape.tall, large ? kLargeSide : kWarp},
                 {shape.wide, large ? kLargeSide : kWarp}};
  if (shorter < kLargeSide && shorter % kWarp != 0 && longer >= kLargeSide) {
    // A tile takes the short side whole, so that its lines there follow each other in memory.
    const int length = int(std::bit_floor(uint64_t(std::min(longer, kNarrowTile / shorter))));
    tile.down.length = shape.tall.high() == shorter ? int(shorter) : length;
    tile.across.length = shape.tall.high() == shorter ? length : int(shorter);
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

/// Where lines do not start sectors, tiles that lie side by side share one in each line. Only long
/// lines make that a small part.
std::optional<TileShape> choose_odd_tile(const Kernel& kernel, const Transposition& shape) {
  constexpr int kLineBytes = 256, kMostBytes = 72 * 1024;
  const int size = widest_access(kernel, kElement);
  const auto is_odd = [&](const Size& extent) { return extent * size % kSectorBytes != 0; };
  if (min(shape.tall, shape.wide).high() < kLargeSide ||
      (!is_odd(shape.tall) && !is_odd(shape.wide))) {
    return std::nullopt;
  }
  TileShape tile{{shape.tall, is_odd(shape.tall) ? kLineBytes / size : kWarp},
                 {shape.wide, is_odd(shape.wide) ? kLineBytes / size : kWarp}};
  if (is_odd(shape.tall) && is_odd(shape.wide)) {
    (shape.tall.high() > shape.wide.high() ? tile.down : tile.across).length *= 2;
  }
  for (Side* side : {&tile.down, &tile.across}) {
    side->length =
        int(std::min<int64_t>(side->length, std::bit_ceil(uint64_t(side->extent.high()))));
  }
  int64_t bytes = 0;
  for (ExprId id : shape.loads) bytes += size_of(kernel[id].dtype);
  const int padding = std::max(1, 4 / size);
  while (bytes * (tile.down.length + padding) * tile.across.length > kMostBytes) {
    Side& longer = tile.down.length > tile.across.length ? tile.down : tile.across;
    if (longer.length == kWarp) return std::nullopt;
    longer.length /= 2;
  }
  tile.pitch = tile.down.length + padding;
  return tile;
}

/// A block that moves such a tile. A warp takes whole lines, each `rotated`.
class OddTranspose {
 public:
  static constexpr int kWarps = 16;

  OddTranspose(Frame& frame, const Transposition& shape, const TileShape& size,
               const Position& tile)
      : frame_(frame),
        shape_(shape),
        size_(size),
        thread_(frame.variable(thread_number(), kWarps * kWarp)),
        sheet_(tile[0]),
        top_(tile[1] * size.down.length),
        left_(tile[2] * size.across.length) {
    for (ExprId id : shape.loads) {
      buffers_.push_back(frame.allocate(frame.kernel()[id].dtype, size.across.length * size.pitch));
    }
  }

  void emit() {
    for_each_batch(size_.across, size_.down, [&](const std::vector<Index>& lines) { fill(lines); });
    block_barrier();
    for_each_batch(size_.down, size_.across, [&](const std::vector<Index>& lines) {
      for (const Index& down : lines) drain(down);
    });
  }

 private:
  /// Visits the warp's lines, as many at a time as keep its loads in flight.
  void for_each_batch(const Side& lines, const Side& along,
                      const std::function<void(const std::vector<Index>&)>& visit) {
    const int elements = std::max(1, 16 / int(buffers_.size())), own = lines.length / kWarps;
    const int count =
        std::clamp(int(std::bit_floor(unsigned(elements * kWarp / along.length))), 1, own);
    frame_.loop(own / count, [&](const Index& turn) {
      std::vector<Index> batch(count);
      for (int i = 0; i < count; ++i) batch[i] = (turn * count + i) * kWarps + thread_ / kWarp;
      visit(batch);
    });
  }

  Position position(const Index& down, const Index& across) {
    return {shape_.element(sheet_, frame_.clamp(top_ + down, shape_.tall),
                           frame_.clamp(left_ + across, shape_.wide))};
  }

  Pointer slot(size_t i, const Index& down, const Index& across) const {
    return frame_.address(buffers_[i], across * size_.pitch + down);
  }

  void if_inside(const Index& down, const Index& across,
                 const std::function<void(Elements&)>& body) {
    const Reg inside =
        both(frame_.holds({top_ + down, shape_.tall}), frame_.holds({left_ + across, shape_.wide}));
    if_then(both(inside, constant(DType::Bool, true)), [&] {
      Elements at(frame_, position(down, across));
      body(at);
    });
  }

  void fill(const std::vector<Index>& lines) {
    const Kernel& kernel = frame_.kernel();
    std::vector<std::pair<Pointer, Variable>> loaded;
    for (const Index& across : lines) {
      const Index start = start_of(kernel[shape_.loads[0]].index, position(0, across));
      for (int first = 0; first < size_.down.length; first += kWarp) {
        const Index down = rotated(frame_, thread_ % kWarp + first, start, size_.down.length);
        for (size_t i = 0; i < buffers_.size(); ++i) {
          const Variable value(constant_bits(buffers_[i].dtype(), 0));
          if_inside(down, across, [&](Elements& at) { value.set(at[shape_.loads[i]]); });
          loaded.emplace_back(slot(i, down, across), value);
        }
      }
    }
    for (const auto& [to, value] : loaded) store(to, value.get());
  }

  void drain(const Index& down) {
    const Index start = start_of(frame_.kernel().stores[0].index, position(down, 0));
    for (int first = 0; first < size_.across.length; first += kWarp) {
      const Index across = rotated(frame_, thread_ % kWarp + first, start, size_.across.length);
      if_inside(down, across, [&](Elements& at) {
        for (size_t i = 0; i < buffers_.size(); ++i) {
          at.provide(shape_.loads[i], load(slot(i, down, across)));
        }
        at.store_all();
      });
    }
  }

  Frame& frame_;
  const Transposition& shape_;
  const TileShape& size_;
  const Index thread_, sheet_, top_, left_;
  std::vector<Pointer> buffers_;
};

Schedule schedule_odd_transpose(const Transposition& shape, const TileShape& size) {
  const Shape tiles = {shape.outer * shape.middle, size.down.tiles(), size.across.tiles()};
  const auto emit = [=](Frame& frame) {
    OddTranspose(frame, shape, size, unflatten(frame.task(), tiles)).emit();
  };
  return {"odd_transpose", {{product(tiles), emit, OddTranspose::kWarps * kWarp}}};
}

/// A tile is loaded down its columns and computed along its rows, through shared memory.
Schedule schedule_tiles(const Kernel& kernel, const Transposition& shape, bool large) {
  const TileShape size = choose_tile(kernel, shape, large);
  const Shape tiles = {shape.outer * shape.middle, size.down.tiles(), size.across.tiles()};

  const auto emit = [=](Frame& frame) {
    const Position tile = unflatten(frame.task(), tiles);
    const Index thread = frame.variable(thread_number(), kThreads);
    const Index top = tile[1] * size.down.length, left = tile[2] * size.across.length;
    // Past an edge it names the edge, so that loads need no branch.
    const auto inside = [&](const Index& first, const Size& extent, int width = 1) {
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

}  // namespace

Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape) {
  const int size = widest_access(kernel, kElement), sector = kSectorBytes / size;
  const Shape sides = {shape.tall, shape.wide};
  const Condition has_long_sides = min(shape.tall, shape.wide) >= kLargeSide;
  const Condition is_large = kernel.extents[kElement] >= (size < 4 ? 1 << 18 : 1 << 21);
  const std::optional<TileShape> odd = choose_odd_tile(kernel, shape);
  // An odd tile leaves the large one only sides of whole sectors.
  const Shape whole = odd ? sides : Shape();
  const auto large = [&] {
    return assuming_multiples(kernel, whole, sector, [&](const Kernel& form) {
      return schedule_tiles(form, odd ? find_transposition(form, kWarp).value_or(shape) : shape,
                            true);
    });
  };
  const auto even = [&] {
    return by_size(all_of({has_long_sides, is_large, are_multiples(whole, sector)}), large,
                   [&] { return schedule_tiles(kernel, shape, false); });
  };
  if (!odd) return even();
  return by_size(
      all_of({has_long_sides, !are_multiples(sides, sector)}),
      [&] { return schedule_odd_transpose(shape, *odd); }, even);
}

}  // namespace detc::cuda
