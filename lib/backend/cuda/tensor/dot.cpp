#include "backend/cuda/tensor/dot.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "backend/cuda/common/dot_choice.h"
#include "backend/cuda/common/dot_runs.h"
#include "backend/cuda/tensor/async_copy.h"
#include "backend/cuda/tensor/result_tile.h"
#include "backend/cuda/tensor/tile_ring.h"
#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

using Fragment = TensorProduct::Fragment;

/// The neighbours in a row of the result that a thread finishes at once, if it has `share` in all.
int epilogue_width(const Kernel& kernel, int64_t share) {
  const int64_t widest = kAccessBytes / std::clamp(widest_access(kernel, kN), 2, 4);
  const auto fair = int64_t(std::bit_floor(uint64_t(std::max<int64_t>(share, 1))));
  return int(std::gcd(fixed_factor(straight_run(kernel, kN)), std::min(widest, fair)));
}

Shape result_shape(const Kernel& kernel) {
  return {kernel.extents[kBatch], kernel.extents[kM], kernel.extents[kN]};
}

/// The second step of a spread dot.
Step join_spread_runs(const Kernel& kernel, const GpuMachine& machine) {
  constexpr int kThreads = 128, kLoadsInFlight = 16;
  const Shape shape = result_shape(kernel);
  const int width = std::min(
      kSums, epilogue_width(kernel, product(shape).high() / (machine.multiprocessors * kThreads)));
  const Size vectors = product(shape) / width;
  const auto emit = [=](Frame& frame) {
    const Index wanted = frame.task() * kThreads + frame.variable(thread_number(), kThreads);
    frame.only_if({wanted, vectors}, [&] {
      const Index element = frame.variable(frame.value(wanted), vectors) * width;
      const Reg total = join_runs(frame, width, kLoadsInFlight, [&](const Index& run) {
        return spread_sum(frame, shape, run, element);
      });
      run_epilogue(frame, unflatten(element, shape), total);
    });
  };
  return {ceil_div(vectors, kThreads), emit, kThreads};
}

/// The first position of block `number`. Blocks go down a band of 8 rows of tiles before they move
/// right, so that those which run together share their operands in the second-level cache.
Position block_corner(Frame& frame, const TensorTiling& tiling, const Index& number) {
  const Shape grid = tiling.grid(frame.kernel().extents);
  const int64_t band = std::min<int64_t>(8, grid[kM].high());
  const Size last_band = grid[kM] % band;
  const Index in_batch = number % (grid[kM] * grid[kN]);
  const Index top = in_batch / (band * grid[kN]) * band, in_band = in_batch % (band * grid[kN]);
  Index row = top + in_band % band, column = in_band / band;
  if (last_band != 0) {
    const Reg whole = frame.value(top, DType::I32) < frame.value(grid[kM] - last_band, DType::I32);
    const auto either = [&](const Index& a, const Index& b, const Size& extent) {
      return frame.variable(select(whole, frame.value(a, DType::I32), frame.value(b, DType::I32)),
                            extent);
    };
    row = either(row, top + in_band % max(last_band, 1), grid[kM]);
    column = either(column, in_band / max(last_band, 1), grid[kN]);
  }
  return {number / (grid[kM] * grid[kN]), row * tiling.rows, column * tiling.columns, 0};
}

/// One block. Each warp sums a run at a time in `sums_`, by steps of one tile and slices of one
/// `mma`. The first team adds all runs to its totals, and then every thread runs the epilogue.
class TensorDot {
 public:
  TensorDot(Frame& frame, const TensorTiling& tiling, const TensorProduct& product)
      : frame_(frame),
        tiling_(tiling),
        product_(product),
        extents_(frame.kernel().extents),
        dtype_(frame.kernel()[product_of(frame.kernel())].dtype),
        steps_(tiling.steps(extents_)),
        steps_per_run_(kChainRun / tiling.depth),
        thread_(frame.variable(thread_number(), tiling.threads())),
        first_run_(frame.task() % spread()),
        place_{block_corner(frame, tiling, frame.task() / spread()), thread_ / tiling.team_size(),
               thread_ % tiling.team_size(), [this](const Index& step) { return depth_of(step); }},
        staging_(frame.allocate(DType::U8, tiling.staging_bytes(extents_, product))),
        down_(tiling.warp_rows / kSquare),
        across_(tiling.warp_columns / kMmaColumns) {
    rings_.reserve(product.operands.size());
    int64_t offset = 0;
    for (const DotOperand& operand : product.operands) {
      rings_.emplace_back(frame, tiling, operand, place_, staging_ + offset);
      offset += tiling.ring_bytes(extents_, operand);
    }
    for (int i = 0; i < down_ * across_; ++i) {
      sums_.emplace_back(zeros());
      totals_.emplace_back(zeros());
    }
  }

  void emit() {
    // With no depth the operands have no element to read, and the totals stay +0.
    frame_.if_sizes(extents_[kDepth] >= 1, [&] { sum_all_runs(); });
    finish();
  }

 private:
  void sum_all_runs() {
    for (int stage = 0; stage < tiling_.stages - 1; ++stage) {
      for (const TileRing& ring : rings_) ring.prime(stage);
      commit_copies();
    }
    await_next_step();
    for (const Fragment& fragment : load_fragments(0, 0)) {
      fragments_.emplace_back(fragment.begin(), fragment.end());
    }
    const Pointer exchange = frame_.allocate(dtype_, tiling_.exchange_size());
    if (!product_.has_runs) {
      frame_.loop(steps_, [&](const Index& step) { multiply(step); });
      return end_round(exchange);
    }
    frame_.loop(ceil_div(steps_, steps_per_run_), [&](const Index& round) {
      sum_run(round * steps_per_run_);
      end_round(exchange);
    });
  }

  Reg zeros() const { return splat(constant(dtype_, 0), kSums); }
  Size spread() const { return tiling_.spread ? count_runs(extents_) : 1; }

  Index depth_of(const Index& step) const {
    if (tiling_.teams == 1) return first_run_ * kChainRun + step * tiling_.depth;
    return (step / steps_per_run_ * tiling_.teams + place_.team) * kChainRun +
           step % steps_per_run_ * tiling_.depth;
  }

  /// Of the warp's share, in the block's.
  Index warp_row() const {
    return place_.member / kWarp / (tiling_.columns / tiling_.warp_columns) * tiling_.warp_rows;
  }
  Index warp_column() const {
    return place_.member / kWarp % (tiling_.columns / tiling_.warp_columns) * tiling_.warp_columns;
  }

  /// Those of the warp's rows, and then those of its columns.
  std::vector<Fragment> load_fragments(const Index& step, int number) const {
    const TensorProduct::Slice slice{rings_, step, number * product_.slice_depth,
                                     place_.member % kWarp};
    std::vector<Fragment> fragments;
    for (int row = 0; row < tiling_.warp_rows; row += kSquare) {
      fragments.push_back(product_.load_rows(slice, warp_row() + row));
    }
    for (int column = 0; column < tiling_.warp_columns; column += kSquare) {
      fragments.push_back(product_.load_columns(slice, warp_column() + column));
    }
    return fragments;
  }

  void await_next_step() const {
    wait_for_copies(tiling_.stages - 2);
    block_barrier();
  }

  void sum_run(const Index& first) {
    for (const Variable& sum : sums_) sum.set(zeros());
    // The maximum tells LLVM that no run is empty.
    const Reg left = frame_.value(Index(steps_) - first);
    const Reg count = steps_ % steps_per_run_ == 0
                          ? frame_.value(steps_per_run_)
                          : maximum(minimum(left, frame_.value(steps_per_run_)), frame_.value(1));
    frame_.loop(frame_.value(0), count, steps_per_run_, [&](const Index& i) {
      multiply(frame_.variable(frame_.value(first + i), steps_));
    });
  }

  // Each slice is multiplied while the next is loaded. The barrier comes before the last, whose
  // fragments are in registers by then, so that it also frees this step's slot.
  void multiply(const Index& step) {
    const int slices = tiling_.depth / product_.slice_depth;
    for (int slice = 0; slice < slices; ++slice) {
      const bool last = slice == slices - 1;
      if (last) {
        commit_copies();
        await_next_step();
      }
      const std::vector<Fragment> next = last ? load_fragments(frame_.clamp(step + 1, steps_), 0)
                                              : load_fragments(step, slice + 1);
      multiply_fragments();
      if (!last) {
        for (const TileRing& ring : rings_) ring.refill(step, slice, slices - 1);
      }
      for (size_t i = 0; i < next.size(); ++i) {
        for (size_t part = 0; part < next[i].size(); ++part) fragments_[i][part].set(next[i][part]);
      }
    }
  }

  // Back and forth, so that each `mma` shares an operand with the one before.
  void multiply_fragments() {
    std::vector<Fragment> now(fragments_.size());
    for (size_t i = 0; i < now.size(); ++i) {
      for (const Variable& part : fragments_[i]) now[i].push_back(part.get());
    }
    for (int j = 0; j < across_; ++j) {
      for (int turn = 0; turn < down_; ++turn) {
        const int i = j % 2 == 0 ? turn : down_ - 1 - turn;
        const Variable& sum = sums_[i * across_ + j];
        sum.set(product_.multiply(now[i], now[down_ + j / 2], j % 2, sum.get()));
      }
    }
  }

  // Totals start from +0, which has the effect of adding it last. A team with no run left adds +0.
  void end_round(Pointer exchange) {
    const int count = int(sums_.size());
    for (int i = 0; i < count; ++i) totals_[i].set(totals_[i].get() + sums_[i].get());
    if (tiling_.teams == 1) return;
    const auto slot = [&](const Index& team, int i) {
      return frame_.address(
          exchange, (((team - 1) * count + i) * tiling_.team_size() + place_.member) * kSums);
    };
    frame_.only_if({place_.team - 1, tiling_.teams - 1}, [&] {
      for (int i = 0; i < count; ++i) store(slot(place_.team, i), sums_[i].get());
    });
    block_barrier();
    frame_.only_if(equals(place_.team, 0), [&] {
      for (int team = 1; team < tiling_.teams; ++team) {
        for (int i = 0; i < count; ++i) {
          totals_[i].set(totals_[i].get() + load(slot(team, i), kSums));
        }
      }
    });
  }

  void finish() {
    // The result takes the place of the rings.
    wait_for_copies(0);
    block_barrier();
    const ResultTile tile(frame_, staging_.as(dtype_), tiling_.columns);
    frame_.only_if(equals(place_.team, 0), [&] {
      for (int i = 0; i < int(totals_.size()); i += 2) {
        product_.put(tile, warp_row() + i / across_ * kMmaRows,
                     warp_column() + i % across_ * kMmaColumns, place_.member % kWarp,
                     totals_[i].get(), totals_[i + 1].get());
      }
    });
    block_barrier();

    const Size rows = min(tiling_.rows, extents_[kM]);
    const int width =
        epilogue_width(frame_.kernel(), rows.high() * tiling_.columns / tiling_.threads());
    const int per_row = tiling_.columns / width;
    const Size turns = ceil_div(rows * per_row, tiling_.threads());
    // A short epilogue is unrolled, so that its loads overlap.
    const int64_t unroll = cost_per_element(frame_.kernel()) <= 32 ? std::gcd(turns.high(), 4) : 1;
    frame_.loop(ceil_div(turns, unroll), [&](const Index& turn) {
      for (int64_t i = 0; i < unroll; ++i) {
        const Index vector = (turn * unroll + i) * tiling_.threads() + thread_;
        const Index row = vector / per_row, column = vector % per_row * width;
        frame_.only_if({row, rows}, [&] { hand_over(row, column, tile.get(row, column, width)); });
      }
    });
  }

  void hand_over(const Index& row, const Index& column, Reg total) {
    const Position& corner = place_.corner;
    const Position position = {corner[kBatch], corner[kM] + row, corner[kN] + column};
    if (!tiling_.spread) return run_epilogue(frame_, position, total);
    frame_.only_if({position[kM], extents_[kM]}, [&] {
      frame_.only_if({position[kN], extents_[kN]}, [&] {
        const Shape shape = result_shape(frame_.kernel());
        store(spread_sum(frame_, shape, first_run_, flatten(position, shape)), total);
      });
    });
  }

  Frame& frame_;
  const TensorTiling& tiling_;
  const TensorProduct& product_;
  const Shape& extents_;
  /// That of the sums.
  const DType dtype_;
  const Size steps_;
  const int64_t steps_per_run_;
  const Index thread_, first_run_;
  const TileRing::Place place_;
  const Pointer staging_;
  /// The `mma` results in a warp's share.
  const int down_, across_;
  std::vector<Variable> sums_, totals_;
  std::vector<TileRing> rings_;
  std::vector<std::vector<Variable>> fragments_;
};

DotCandidate candidate(const std::string& name, const Kernel& kernel, const TensorTiling& tiling,
                       const std::shared_ptr<const TensorProduct>& product,
                       const GpuMachine& machine) {
  const auto cost = [=, &kernel, &machine](const Dims& at) {
    return tensor_tiling_cost(tiling, at, kernel.extents, *product, machine);
  };
  const auto schedule = [=, &kernel, &machine] {
    const auto emit = [=](Frame& frame) { TensorDot(frame, tiling, *product).emit(); };
    Schedule steps{name, {{tiling.blocks(kernel.extents), emit, tiling.threads()}}};
    if (tiling.spread) steps.steps.push_back(join_spread_runs(kernel, machine));
    return steps;
  };
  return {cost, tiling.spread ? spread_bytes(kernel, result_shape(kernel)) : 0, schedule};
}

}  // namespace

Schedule schedule_on_tensor_cores(const std::string& name, const Kernel& kernel,
                                  int64_t fewest_rows, const ProductMaker& make,
                                  const GpuMachine& machine) {
  const int width = kAccessBytes / size_of(kernel[kernel[product_of(kernel)].operands[0]].dtype);
  return choose_dot_schedule(kernel, width, fewest_rows, [&](const Kernel& form) {
    DotChoice choice{.launch_cost = machine.cycles.launch};
    for (const auto& product : make(form)) {
      for (const TensorTiling& tiling : tensor_tilings(form.extents, *product, machine)) {
        choice.candidates.push_back(candidate(name, form, tiling, product, machine));
      }
    }
    return choice;
  });
}

}  // namespace detc::cuda
