#include <algorithm>

#include "backend/cuda/common/dot_choice.h"
#include "backend/cuda/common/dot_runs.h"
#include "backend/cuda/common/vectors.h"
#include "backend/cuda/dot/dot.h"
#include "backend/cuda/dot/dot_tiling.h"
#include "backend/emit/analysis.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

constexpr int kWidth = 4;

/// One operand's tiles on their way from global memory, through registers, into one of two stages
/// of shared memory, where they lie as [depth][side].
class OperandTile {
 public:
  /// The side is the kernel's axis `axis`. `corner` is the block's first position.
  OperandTile(Frame& frame, const DotTiling& tiling, const Index& thread, ExprId operand, int axis,
              Position corner)
      : frame_(frame),
        operand_(operand),
        axis_(axis),
        corner_(std::move(corner)),
        side_(axis == kM ? tiling.rows : tiling.columns),
        depth_(tiling.depth),
        along_depth_(contiguity(frame.kernel(), {operand}, kDepth) >
                     contiguity(frame.kernel(), {operand}, axis)),
        width_(loads_vectors(frame.kernel(), operand, along_depth_ ? kDepth : axis, kWidth) ? kWidth
                                                                                            : 1),
        // An odd number of vectors spreads a transposing store over all banks.
        stride_(along_depth_ ? side_ | kWidth : side_),
        stage_size_(depth_ * stride_),
        team_(thread / tiling.team_size()),
        shared_(frame.allocate(frame.kernel()[operand].dtype, 2 * stage_size_ * tiling.teams)) {
    // Along the depth, this many threads share a 32-byte sector.
    const int together = 2 * kWidth / width_;
    const int vectors = side_ * depth_ / width_;
    for (int first = 0; first < vectors; first += tiling.team_size()) {
      const Index item = thread % tiling.team_size() + first;
      const Index side = along_depth_ ? item / together % side_ : item % (side_ / width_) * width_;
      const Index depth = along_depth_
                              ? (item % together + item / (together * side_) * together) * width_
                              : item / (side_ / width_);
      shares_.push_back({side, depth, Variable(splat(constant(shared_.dtype(), 0), width_))});
    }
  }

  /// Starts loading the tile that begins at depth `start`.
  void fetch(const Index& start) const {
    const Shape& extents = frame_.kernel().extents;
    const int across = along_depth_ ? 1 : width_;
    const Reg zero = constant(shared_.dtype(), 0);
    for (const Share& share : shares_) {
      Position position = corner_;
      // Past the edge any element will do, since its products are never stored.
      const Index vector = (corner_[axis_] + share.side) / across;
      position[axis_] = frame_.clamp(vector, ceil_div(extents[axis_], across)) * across;
      position[kDepth] = start + share.depth;
      Index& vectorised = position[along_depth_ ? kDepth : axis_];
      vectorised = vectorised + lanes(width_);
      share.values.set(extents[axis_] % across == 0
                           ? Elements(frame_, position).padded(operand_, kDepth, zero)
                           : padded_vector(frame_, position, operand_, kDepth));
    }
  }

  /// Puts what was last fetched into a stage.
  void deposit(const Index& stage) const {
    for (const Share& share : shares_) {
      frame_.only_if({share.depth, depth_}, [&] {
        if (!along_depth_) return store(at(stage, share.depth, share.side), share.values.get());
        for (int i = 0; i < width_; ++i) {
          store(at(stage, share.depth + i, share.side), lane(share.values.get(), i));
        }
      });
    }
  }

  Pointer at(const Index& stage, const Index& depth, const Index& side) const {
    return frame_.address(shared_, (team_ * 2 + stage) * stage_size_ + depth * stride_ + side);
  }

 private:
  struct Share {
    Index side, depth;
    Variable values;
  };

  Frame& frame_;
  const ExprId operand_;
  const int axis_;
  const Position corner_;
  const int side_, depth_;
  const bool along_depth_;
  /// An operand that would not load as vectors goes element by element. A warp then reads adjacent
  /// ones, and a thread's elements share their work on one of the two coordinates.
  const int width_;
  const int stride_, stage_size_;
  const Index team_;
  const Pointer shared_;
  std::vector<Share> shares_;
};

/// The result's shape in whole tiles.
Shape padded_shape(const Kernel& kernel, const DotTiling& tiling) {
  const Shape grid = tiling.grid(kernel.extents);
  return {grid[0], grid[1] * tiling.rows, grid[2] * tiling.columns};
}

/// The second step of a spread dot.
Step join_spread_runs(const Kernel& kernel, const DotTiling& tiling) {
  constexpr int kThreads = 128, kRangedBatch = 8;
  const Size runs = count_runs(kernel.extents);
  const int64_t batch = runs.is_fixed() ? runs.fixed() : kRangedBatch;
  const Shape shape = padded_shape(kernel, tiling);
  const auto emit = [=](Frame& frame) {
    const Index vector = frame.task() * kThreads + frame.variable(thread_number(), kThreads);
    const Position position = unflatten(vector * kWidth, shape);
    const Reg total = join_runs(frame, kWidth, batch, [&](const Index& run) {
      return spread_sum(frame, shape, run, flatten(position, shape));
    });
    run_epilogue(frame, position, total);
  };
  return {product(shape) / kWidth / kThreads, emit, kThreads};
}

/// A thread holds its share of the result as fragments, each a vector along the columns.
class TiledDot {
 public:
  TiledDot(Frame& frame, const DotTiling& tiling)
      : frame_(frame),
        tiling_(tiling),
        extents_(frame.kernel().extents),
        product_(product_of(frame.kernel())),
        zero_(constant(frame.kernel()[product_].dtype, 0)),
        thread_(frame.variable(thread_number(), tiling.threads())),
        member_(thread_ % tiling.team_size()),
        tall_(std::min(kWidth, tiling.thread_rows)),
        wide_(std::min(kWidth, tiling.thread_columns)),
        fragments_(tiling.thread_rows * tiling.thread_columns / wide_),
        corner_(block_corner()),
        a_(frame, tiling, thread_, frame.kernel()[product_].operands[0], kM, corner_),
        b_(frame, tiling, thread_, frame.kernel()[product_].operands[1], kN, corner_) {
    for (int i = 0; i < fragments_; ++i) sums_.emplace_back(splat(zero_, wide_));
  }

  void emit() {
    const Size runs = count_runs(extents_);
    if (runs.high() == 1) {
      sum_steps(0, extents_[kDepth], {});
      for (int i = 0; i < fragments_; ++i) finish(i, sums_[i].get() + zero_);
    } else if (tiling_.spread) {
      const Index run = frame_.task() % runs;
      const Shape shape = padded_shape(frame_.kernel(), tiling_);
      sum_steps(run * kChainRun, kChainRun, {});
      for (int i = 0; i < fragments_; ++i) {
        store(spread_sum(frame_, shape, run, flatten(position(i), shape)), sums_[i].get());
      }
    } else if (tiling_.teams > 1) {
      sum_steps(thread_ / tiling_.team_size() * kChainRun, kChainRun, {});
      join_teams();
    } else {
      sum_runs();
    }
  }

 private:
  Position block_corner() const {
    const Size spread = tiling_.spread ? count_runs(extents_) : 1;
    const Position block = unflatten(frame_.task() / spread, tiling_.grid(extents_));
    return {block[0], block[1] * tiling_.rows, block[2] * tiling_.columns, 0};
  }

  // A warp is 4 threads by 8, so its loads from shared memory touch each bank at most once.
  int threads_across() const { return tiling_.columns / tiling_.thread_columns; }
  int warp_across() const { return std::min(8, threads_across()); }
  /// Where the thread's `i`th row, or column, lies in the block.
  Index row(int i) const {
    const int down = kWarp / warp_across();
    const Index warp = member_ / kWarp / (threads_across() / warp_across());
    return warp * (down * tiling_.thread_rows) + member_ % kWarp / warp_across() * tall_ +
           (i / tall_ * down * tall_ + i % tall_);
  }
  Index column(int i) const {
    const Index warp = member_ / kWarp % (threads_across() / warp_across());
    return warp * (warp_across() * tiling_.thread_columns) + member_ % warp_across() * wide_ +
           i * warp_across();
  }

  void multiply_term(const Index& stage, const Index& k) {
    const int per_row = tiling_.thread_columns / wide_;
    std::vector<Reg> a, b;
    for (int i = 0; i < tiling_.thread_rows; i += tall_)
      a.push_back(load(a_.at(stage, k, row(i)), tall_));
    for (int j = 0; j < per_row; ++j) b.push_back(load(b_.at(stage, k, column(j * wide_)), wide_));
    for (int f = 0; f < fragments_; ++f) {
      const int i = f / per_row;
      sums_[f].set(fma(lane(a[i / tall_], i % tall_), b[f % per_row], sums_[f].get()));
    }
  }

  void multiply(const Index& stage, const Size& depth) {
    if (!depth.is_fixed())
      return frame_.loop(depth, [&](const Index& k) { multiply_term(stage, k); });
    for (int k = 0; k < depth.fixed(); ++k) multiply_term(stage, k);
  }

  /// Sums `length` products from depth `first` on, loading each tile while the last is multiplied.
  void sum_steps(const Index& first, const Size& length,
                 const std::function<void(const Index&)>& after) {
    // A short last step of a long sum is done apart, so that the loop needs no masks for it.
    constexpr int64_t kManySteps = 8;
    const Size rest = length.high() >= kManySteps * tiling_.depth ? length % tiling_.depth : 0;
    const Size steps = ceil_div(length - rest, tiling_.depth);
    const auto fetch = [&](const Index& step) {
      a_.fetch(first + step * tiling_.depth);
      b_.fetch(first + step * tiling_.depth);
    };
    const auto deposit = [&](const Index& step) {
      a_.deposit(step % 2);
      b_.deposit(step % 2);
    };
    frame_.only_if({0, steps}, [&] {
      fetch(frame_.clamp(0, steps));
      frame_.loop(steps, [&](const Index& step) {
        deposit(step);
        // Before the barrier, or `ptxas` delays the loads until just before they are needed.
        fetch(frame_.clamp(step + 1, steps));
        block_barrier();
        multiply(step % 2, tiling_.depth);
        if (after) after(step);
      });
    });
    if (rest != 0) {
      frame_.only_if({0, rest}, [&] {
        fetch(steps);
        deposit(steps);
        block_barrier();
        multiply(steps % 2, rest);
      });
    }
    for (const Variable& sum : sums_) compute_now(sum.get());
  }

  Pointer slot(Pointer fragments, const Index& team, const Index& fragment) {
    return frame_.address(fragments,
                          ((team * fragments_ + fragment) * tiling_.team_size() + member_) * wide_);
  }

  // Totals start from +0, which has the effect of adding it last.
  void sum_runs() {
    const bool shared = tiling_.shared_totals;
    const Pointer memory =
        frame_.allocate(zero_.dtype(), shared ? tiling_.rows * tiling_.columns : 0);
    std::vector<Variable> registers;
    for (int i = 0; i < fragments_; ++i) {
      registers.emplace_back(splat(zero_, wide_));
      if (shared) store(slot(memory, 0, i), splat(zero_, wide_));
    }
    const auto total = [&](int i) {
      return (shared ? load(slot(memory, 0, i), wide_) : registers[i].get()) + sums_[i].get();
    };
    sum_steps(0, extents_[kDepth], [&](const Index& step) {
      frame_.only_if(equals((step + 1) % (kChainRun / tiling_.depth), 0), [&] {
        for (int i = 0; i < fragments_; ++i) {
          shared ? store(slot(memory, 0, i), total(i)) : registers[i].set(total(i));
          sums_[i].set(zero_);
        }
      });
    });
    for (int i = 0; i < fragments_; ++i) finish(i, total(i));
  }

  void join_teams() {
    const Index team = thread_ / tiling_.team_size();
    const Pointer runs =
        frame_.allocate(zero_.dtype(), tiling_.teams * tiling_.rows * tiling_.columns);
    for (int i = 0; i < fragments_; ++i) store(slot(runs, team, i), sums_[i].get());
    block_barrier();
    for (int i = 0; i < fragments_; ++i) {
      frame_.only_if(equals(team, i % tiling_.teams), [&] {
        Reg total = zero_;
        for (int run = 0; run < tiling_.teams; ++run)
          total = total + load(slot(runs, run, i), wide_);
        finish(i, total);
      });
    }
  }

  /// Of a fragment's first element.
  Position position(int fragment) const {
    const int per_row = tiling_.thread_columns / wide_;
    return {corner_[kBatch], corner_[kM] + row(fragment / per_row),
            corner_[kN] + column(fragment % per_row * wide_)};
  }

  void finish(int fragment, Reg total) { run_epilogue(frame_, position(fragment), total); }

  Frame& frame_;
  const DotTiling tiling_;
  const Shape& extents_;
  const ExprId product_;
  const Reg zero_;
  const Index thread_, member_;
  /// The rows, and the columns, that a thread loads at once.
  const int tall_, wide_;
  const int fragments_;
  const Position corner_;
  OperandTile a_, b_;
  std::vector<Variable> sums_;
};

Schedule schedule_tiling(const Kernel& kernel, const DotTiling& tiling) {
  const Size blocks = product(tiling.grid(kernel.extents));
  const auto emit = [=](Frame& frame) { TiledDot(frame, tiling).emit(); };
  if (!tiling.spread) return {"dot", {{blocks, emit, tiling.threads(), tiling.resident_blocks}}};
  return {"dot",
          {{blocks * count_runs(kernel.extents), emit, tiling.threads(), tiling.resident_blocks},
           join_spread_runs(kernel, tiling)}};
}

}  // namespace

Schedule schedule_tiled_dot(const Kernel& kernel, int64_t fewest_rows, const GpuMachine& machine) {
  return choose_dot_schedule(kernel, kWidth, fewest_rows, [&](const Kernel& form) {
    DotChoice choice{.launch_cost = launch_time(machine)};
    for (const DotTiling& tiling : dot_tilings(form, machine)) {
      choice.candidates.push_back(
          {[tiling, &machine](const Dims& at) { return estimate_time(at, tiling, machine); },
           tiling.spread ? spread_bytes(form, padded_shape(form, tiling)) : 0,
           [tiling, &form] { return schedule_tiling(form, tiling); }});
    }
    return choice;
  });
}

}  // namespace detc::cuda
