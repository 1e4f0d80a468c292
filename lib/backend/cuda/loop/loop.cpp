#include "backend/cuda/loop/loop.h"

#include <algorithm>

#include "backend/cuda/common/aligned_sizes.h"
#include "backend/cuda/common/staging.h"
#include "backend/cuda/common/vectors.h"
#include "backend/emit/analysis.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kShortestTransposedAxis = 16;

int widest_vector(const Kernel& kernel) { return kAccessBytes / widest_access(kernel, kElement); }

/// Whether some access moves through memory by such a stride, and breaks vectors apart.
bool breaks_vectors(const Kernel& kernel, int64_t least_stride, int64_t most_stride) {
  const auto breaks = [&](const Expr& load) {
    const int64_t stride = stride_along(kernel, load, kElement);
    return stride >= least_stride && stride <= most_stride &&
           !keeps_vectors(kernel, load.index, kElement, widest_vector(kernel));
  };
  return std::ranges::any_of(
             kernel.exprs,
             [&](const Expr& expr) { return expr.kind == Expr::Kind::Load && breaks(expr); }) ||
         std::ranges::any_of(kernel.stores,
                             [&](const Store& store) { return breaks({.index = store.index}); });
}

/// Random words come four at a time, so they are worth a vector whatever the accesses.
bool draws_words(const Kernel& kernel) {
  return std::ranges::count(kernel.exprs, Op::Philox, &Expr::op) > 0;
}

/// The widest vector that never wraps around, and leaves enough threads to fill the device.
int choose_width(const Kernel& kernel, int64_t elements, const GpuMachine& machine) {
  const Size& extent = kernel.extents[kElement];
  const Size run = straight_run(kernel, kElement);
  // Single elements keep a warp's accesses closer together than the lanes of broken vectors do.
  if (!draws_words(kernel) && breaks_vectors(kernel, 2, kSectorBytes / 4)) return 1;
  int width = widest_vector(kernel);
  while (width > 1 && ((run != extent && run % width != 0) ||
                       elements / width < machine.multiprocessors * kThreads)) {
    width /= 2;
  }
  return width;
}

/// The warps of a block that stages rows, and the elements that a thread and a warp take in a turn.
constexpr int kWarps = 4, kUnrolled = 4, kTurn = kUnrolled * kWarp;

/// The most elements of a row that a warp has room for.
int64_t longest_part(const Kernel& kernel, const Tiles& tiles) {
  constexpr int64_t kPartBytes = 2048, kWarpBytes = 10 * 1024;
  int64_t most = kPartBytes / widest_access(kernel, kElement);
  while (most >= kTurn && tiles.bytes(most) > kWarpBytes) most /= 2;
  return most;
}

/// A warp stages one part of a row, and its threads take neighbouring elements of that.
Schedule schedule_staged_rows(const Tiles& tiles, int64_t longest) {
  const int64_t lines = tiles.lines().high();
  const int64_t length = round_up(ceil_div(lines, ceil_div(lines, longest)), kTurn);
  const Shape parts = {tiles.sheets(), ceil_div(tiles.lines(), length)};

  const auto emit = [=](Frame& frame) {
    const Crew warp{frame.variable(thread_number(), kWarps * kWarp), kWarps * kWarp, kWarp};
    const Index wanted = frame.task() * kWarps + warp.number();
    frame.only_if({wanted, product(parts)}, [&] {
      const Position part = unflatten(frame.variable(frame.value(wanted), product(parts)), parts);
      const Index first = part[1] * length;
      const StagedTile tile(frame, tiles, warp, part[0], first, length);
      const auto take_turn = [&](const Index& turn) {
        const auto own = [&](int i) { return turn * kTurn + i * kWarp + warp.member(); };
        std::vector<Elements> all;
        for (int i = 0; i < kUnrolled; ++i) {
          const Index element =
              part[0] * tiles.lines() + frame.clamp(first + own(i), tiles.lines());
          tile.provide(all.emplace_back(frame, Position{element}, &tile.corner()), {own(i)});
          for (const Store& store : frame.kernel().stores) all.back()[store.value];
        }
        for (int i = 0; i < kUnrolled; ++i) {
          frame.only_if({first + own(i), tiles.lines()}, [&] {
            for (int number = 0; number < std::ssize(frame.kernel().stores); ++number) {
              tile.store(all[i], number, {own(i)});
            }
          });
        }
      };
      frame.loop(length / kTurn, [&](const Index& turn) {
        frame.only_if({first + turn * kTurn, tiles.lines()}, [&] { take_turn(turn); });
      });
      tile.flush();
    });
  };
  return {"staged_loop", {{ceil_div(product(parts), kWarps), emit, kWarps * kWarp}}};
}

/// Neighbouring threads take neighbouring vectors. It suits about this many elements, and is
/// correct for any.
Schedule schedule_vectors(const Kernel& kernel, int64_t elements, const GpuMachine& machine) {
  const Size& extent = kernel.extents[kElement];
  const int width = choose_width(kernel, elements, machine);
  const Size vectors = extent / width;
  // Narrow accesses need several in flight per thread.
  const bool narrow = width * widest_access(kernel, kElement) < kAccessBytes;
  const int repeats = narrow && elements / width >= 16 * machine.multiprocessors * kThreads ? 4 : 1;
  const int64_t per_block = kThreads * repeats;

  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), kThreads);
    const Index first = frame.task() * per_block + thread;
    const auto compute = [&](const Index& vector, int count) {
      std::vector<Elements> all;
      for (int i = 0; i < count; ++i) {
        const Index own = frame.variable(frame.value(vector + i * kThreads), vectors);
        all.emplace_back(frame, Position{own * width + lanes(width)});
        for (const Store& store : frame.kernel().stores) all.back()[store.value];
      }
      for (Elements& at : all) at.store_all();
    };
    const Bound all_inside{first + (repeats - 1) * kThreads, vectors};
    frame.only_if(all_inside, [&] { compute(first, repeats); });
    if (const Reg inside = frame.holds(all_inside); inside.defined() && repeats > 1) {
      if_then(~inside, [&] {
        frame.loop(repeats - 1, [&](const Index& i) {
          frame.only_if({first + i * kThreads, vectors}, [&] { compute(first + i * kThreads, 1); });
        });
      });
    }
    if (extent % width == 0) return;
    frame.only_if({first, extent % width},
                  [&] { Elements(frame, {first + vectors * width}).store_all(); });
  };
  return {"loop", {{ceil_div(max(vectors, extent % width), per_block), emit, kThreads}}};
}

Schedule schedule_long_rows(const Kernel& kernel, const GpuMachine& machine) {
  const auto vectors = [&] {
    return schedule_vectors(kernel, kernel.extents[kElement].high(), machine);
  };
  if (draws_words(kernel) || !breaks_vectors(kernel, 0, 1)) return vectors();
  const Tiles tiles(kernel, 1);
  const int64_t longest = longest_part(kernel, tiles);
  if (longest < kTurn) return vectors();
  return by_size(
      tiles.lines() >= kTurn, [&] { return schedule_staged_rows(tiles, longest); }, vectors);
}

/// For a loop that is bound by bandwidth.
Schedule schedule_large_loop(const Kernel& kernel, const GpuMachine& machine) {
  constexpr int64_t kLongSide = 256;
  const auto rows = [&] {
    const int width = widest_vector(kernel);
    return by_alignment(kernel, unaligned_strides(kernel, width), width,
                        [&](const Kernel& form) { return schedule_long_rows(form, machine); });
  };
  const std::optional<Transposition> shape = find_transposition(kernel, 2);
  if (!shape || draws_words(kernel)) return rows();
  return by_size(
      max(shape->tall, shape->wide) >= kLongSide,
      [&] { return schedule_transposing_loop(kernel, *shape); }, rows);
}

}  // namespace

Schedule schedule_loop(const Kernel& kernel, const GpuMachine& machine) {
  const Size& extent = kernel.extents[kElement];
  const auto small = [&] { return schedule_vectors(kernel, extent.low(), machine); };
  if (const auto shape = find_transposition(kernel, kShortestTransposedAxis)) {
    return by_size(
        min(shape->tall, shape->wide) >= kShortestTransposedAxis,
        [&] { return schedule_transposing_loop(kernel, *shape); }, small);
  }
  return by_size(extent < kFewestStagedElements, small,
                 [&] { return schedule_large_loop(kernel, machine); });
}

}  // namespace detc::cuda
