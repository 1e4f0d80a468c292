#include <algorithm>
#include <bit>

#include "backend/cuda/common/dot_runs.h"
#include "backend/cuda/common/vectors.h"
#include "backend/cuda/dot/dot.h"
#include "backend/emit/analysis.h"
#include "backend/emit/arithmetic.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

/// Terms that a thread loads before it needs the first.
constexpr int kBatchedTerms = 32;
constexpr int kWidth = 4;

/// The rows, in the runs that take this schedule.
Size thin_rows(const Shape& extents) { return min(extents[kM], kThinDotRows); }

/// Branches to code of its own for each number of rows that a run can have.
void with_rows(Frame& frame, const std::function<void(int64_t)>& visit) {
  const Size rows = thin_rows(frame.kernel().extents);
  const std::function<void(int64_t)> from = [&](int64_t count) {
    if (count == rows.high()) return visit(count);
    frame.if_sizes(rows <= count, [&] { visit(count); }, [&] { from(count + 1); });
  };
  from(std::max<int64_t>(rows.low(), 1));
}

/// Adds up the sums of one result's runs, and stores what follows from it.
void finish_result(Frame& frame, Position position,
                   const std::function<Pointer(const Index& run)>& sum_of) {
  constexpr int64_t kMostUnrolled = 16;
  const int64_t runs = count_runs(frame.kernel().extents).high();
  run_epilogue(frame, std::move(position),
               join_runs(frame, 1, runs <= kMostUnrolled ? runs : 1, sum_of));
}

/// A thread sums one run of one column at a time, for all rows, straight from global memory.
struct ThinLayout {
  Size runs;
  int parallel_runs;
  int columns;
  int threads() const { return parallel_runs * columns; }
};

class ThinDot {
 public:
  ThinDot(Frame& frame, const ThinLayout& layout)
      : frame_(frame),
        layout_(layout),
        extents_(frame.kernel().extents),
        most_rows_(thin_rows(extents_).high()),
        product_(product_of(frame.kernel())),
        zero_(constant(frame.kernel()[product_].dtype, 0)),
        thread_(frame.variable(thread_number(), layout.threads())),
        // Columns are numbered through all batches.
        wanted_(frame.task() * layout.columns + thread_ % layout.columns),
        column_(frame.clamp(wanted_, extents_[kBatch] * extents_[kN])),
        partials_(frame.allocate(zero_.dtype(), layout.runs.high() * most_rows_ * layout.columns)) {
  }

  void emit() {
    const Index slot = thread_ / layout_.columns;
    frame_.loop(ceil_div(layout_.runs, layout_.parallel_runs), [&](const Index& round) {
      const Index run = round * layout_.parallel_runs + slot;
      frame_.only_if({run, layout_.runs}, [&] {
        const Index own = frame_.variable(frame_.value(run), layout_.runs);
        with_rows(frame_, [&](int64_t rows) { sum_run(own, rows); });
      });
    });
    block_barrier();
    frame_.only_if({wanted_, extents_[kBatch] * extents_[kN]}, [&] {
      frame_.loop(ceil_div(thin_rows(extents_), layout_.parallel_runs), [&](const Index& round) {
        const Index row = round * layout_.parallel_runs + slot;
        frame_.only_if({row, extents_[kM]}, [&] { finish(row); });
      });
    });
  }

 private:
  Position at(const Index& row, const Index& k) const {
    return {column_ / extents_[kN], row, column_ % extents_[kN], k};
  }
  Pointer partial(const Index& run, const Index& row) const {
    return frame_.address(partials_,
                          (run * most_rows_ + row) * layout_.columns + thread_ % layout_.columns);
  }

  void sum_run(const Index& run, int64_t rows) {
    const std::vector<ExprId>& operands = frame_.kernel()[product_].operands;
    const Size length = min(extents_[kDepth], kChainRun);
    const int64_t batched = std::min<int64_t>(kBatchedTerms, round_up(length.high(), kWidth));
    std::vector<Variable> sums;
    sums.reserve(rows);
    for (int64_t row = 0; row < rows; ++row) sums.emplace_back(zero_);
    frame_.loop(ceil_div(length, batched), [&](const Index& batch) {
      const Index first = run * kChainRun + batch * batched + lanes(kWidth);
      std::vector<Reg> b;
      for (int64_t k = 0; k < batched; k += kWidth) {
        b.push_back(Elements(frame_, at(0, first + k)).padded(operands[1], kDepth, zero_));
      }
      for (int64_t k = 0; k < batched; k += kWidth) {
        for (int64_t row = 0; row < rows; ++row) {
          const Reg a = Elements(frame_, at(frame_.clamp(row, extents_[kM]), first + k))
                            .padded(operands[0], kDepth, zero_);
          for (int i = 0; i < kWidth; ++i) {
            sums[row].set(fma(lane(a, i), lane(b[k / kWidth], i), sums[row].get()));
          }
        }
      }
    });
    for (int64_t row = 0; row < rows; ++row) store(partial(run, row), sums[row].get());
  }

  void finish(const Index& row) {
    finish_result(frame_, at(row, 0), [&](const Index& run) { return partial(run, row); });
  }

  Frame& frame_;
  const ThinLayout layout_;
  const Shape& extents_;
  const int64_t most_rows_;
  const ExprId product_;
  const Reg zero_;
  const Index thread_, wanted_, column_;
  const Pointer partials_;
};

/// The chain allows only one thread for each run of a column. Where those are too few to keep
/// memory busy, or their loads too narrow, a whole block loads for them with 16-byte accesses.
struct StagedLayout {
  static constexpr int kThreads = 256;

  /// The right operand before it is widened, and the elements in one of its vectors.
  ExprId stored;
  int width;
  bool along_depth;
  /// Whether a vector along the depth is decoded from one word, and the next column's from the
  /// next.
  bool is_packed;
  /// Shared memory holds `depth` terms from each of `parallel_runs` runs of these columns.
  int columns, parallel_runs, depth;
};

/// It suits the largest sizes.
std::optional<StagedLayout> choose_staged_layout(const Kernel& kernel, const GpuMachine& machine) {
  constexpr int64_t kMostColumns = 64, kTileBytes = 32 * 1024, kMostSums = 4096;
  Dims extents = kernel.extents.high();
  extents[kM] = thin_rows(kernel.extents).high();
  const Expr& product = kernel[product_of(kernel)];
  ExprId stored = product.operands[1];
  const bool is_packed =
      contiguity(kernel, {stored}, kDepth) == 0 && contiguity(kernel, {stored}, kN) > 0;
  if (!is_packed && kernel[stored].op == Op::Convert &&
      size_of(kernel[kernel[stored].operands[0]].dtype) < 4) {
    stored = kernel[stored].operands[0];
  }
  const int size = size_of(kernel[stored].dtype), width = kAccessBytes / size;
  const bool along_depth =
      is_packed || contiguity(kernel, {stored}, kDepth) > contiguity(kernel, {stored}, kN);
  const int64_t runs = count_runs(kernel.extents).high();
  int64_t columns = along_depth ? 8 : kSectorBytes / size;
  if (size_of(product.dtype) != 4 || extents[kDepth] < kBatchedTerms || extents[kN] < columns ||
      (along_depth && kernel.extents[kDepth] % width != 0) ||
      !loads_vectors(kernel, stored, along_depth ? kDepth : kN, width)) {
    return std::nullopt;
  }
  const auto blocks = [&](int64_t each) { return extents[kBatch] * ceil_div(extents[kN], each); };
  while (2 * columns <= std::min(kMostColumns, extents[kN]) &&
         2 * columns * runs <= StagedLayout::kThreads &&
         blocks(2 * columns) >= 2 * machine.multiprocessors) {
    columns *= 2;
  }
  if (runs * extents[kM] * columns > kMostSums) return std::nullopt;
  const int64_t parallel_runs = ceil_div(runs, ceil_div(runs, StagedLayout::kThreads / columns));
  // A block that is alone on its multiprocessor needs more loads in flight.
  const int64_t room = blocks(columns) <= machine.multiprocessors ? 2 * kTileBytes : kTileBytes;
  int64_t depth = int64_t(std::bit_ceil(uint64_t(std::min(extents[kDepth], kChainRun))));
  while (depth > kBatchedTerms &&
         parallel_runs * depth * (columns * size + extents[kM] * 4) > room) {
    depth /= 2;
  }
  return StagedLayout{stored,    width, along_depth, is_packed, int(columns), int(parallel_runs),
                      int(depth)};
}

class StagedThinDot {
 public:
  StagedThinDot(Frame& frame, const StagedLayout& layout)
      : frame_(frame),
        layout_(layout),
        extents_(frame.kernel().extents),
        most_rows_(thin_rows(extents_).high()),
        product_(frame.kernel()[product_of(frame.kernel())]),
        runs_(count_runs(extents_)),
        thread_(frame.variable(thread_number(), StagedLayout::kThreads)),
        block_(unflatten(frame.task(), {extents_[kBatch], ceil_div(extents_[kN], layout.columns)})),
        left_(frame.allocate(product_.dtype, most_rows_ * layout.parallel_runs * left_pitch())),
        right_(frame.allocate(frame.kernel()[layout.stored].dtype,
                              layout.parallel_runs * right_pitch())),
        partials_(frame.allocate(product_.dtype, runs_.high() * most_rows_ * layout.columns)) {
    share_left();
    share_right();
    for (int64_t row = 0; row < most_rows_; ++row) sums_.emplace_back(zero());
  }

  void emit() {
    const Shape steps = {ceil_div(runs_, layout_.parallel_runs),
                         ceil_div(min(extents_[kDepth], kChainRun), layout_.depth)};
    const auto fetch_step = [&](const Index& number) {
      const Position step = unflatten(number, steps);
      fetch(step[0] * layout_.parallel_runs * kChainRun + step[1] * layout_.depth);
    };
    fetch(0);
    frame_.loop(product(steps), [&](const Index& number) {
      for (const Share& share : shares_) {
        frame_.only_if(share.exists, [&] { store(share.place, share.values.get()); });
      }
      frame_.only_if({number + 1, product(steps)},
                     [&] { fetch_step(frame_.clamp(number + 1, product(steps))); });
      block_barrier();
      const Position step = unflatten(number, steps);
      const Index slot = thread_ / layout_.columns, run = step[0] * layout_.parallel_runs + slot;
      frame_.only_if({slot, layout_.parallel_runs}, [&] {
        with_rows(frame_, [&](int64_t rows) {
          multiply(slot, rows);
          frame_.only_if(equals(step[1], steps[1] - 1), [&] { end_run(run, rows); });
        });
      });
      block_barrier();
    });
    const Index row = thread_ / layout_.columns;
    frame_.only_if({row, extents_[kM]}, [&] {
      finish_result(frame_, {block_[0], row, first_column() + column()},
                    [&](const Index& run) { return partial(run, row); });
    });
  }

 private:
  /// A vector that this thread brings to shared memory in each step.
  struct Share {
    ExprId operand;
    /// In the first step.
    Position position;
    Pointer place;
    Bound exists;
    Variable values;
  };

  Reg zero() const { return constant(product_.dtype, 0); }
  Index first_column() const { return block_[1] * layout_.columns; }
  Index column() const { return thread_ % layout_.columns; }

  // Pitches are padded, so that the runs and the columns of a warp meet different banks.
  int left_pitch() const { return layout_.depth + kWidth; }
  int right_pitch() const {
    return layout_.columns * (layout_.depth + (layout_.along_depth ? layout_.width : 1));
  }
  Pointer left_at(const Index& row, const Index& slot, const Index& k) const {
    return frame_.address(left_, (row * layout_.parallel_runs + slot) * left_pitch() + k);
  }
  Pointer right_at(const Index& slot, const Index& column, const Index& k) const {
    const Index offset = layout_.along_depth ? column * (layout_.depth + layout_.width) + k
                                             : k * layout_.columns + column;
    return frame_.address(right_, slot * right_pitch() + offset);
  }
  Pointer partial(const Index& run, const Index& row) const {
    return frame_.address(partials_, (run * most_rows_ + row) * layout_.columns + column());
  }

  /// Deals out the vectors along the last axis of `shape`.
  void deal(ExprId operand, const Shape& shape, int width,
            const std::function<std::pair<Position, Pointer>(const Position&)>& locate) {
    const Size count = product(shape) / width;
    const Reg zeros = splat(constant_bits(frame_.kernel()[operand].dtype, 0), width);
    for (int64_t first = 0; first < count.high(); first += StagedLayout::kThreads) {
      const auto [position, place] =
          locate(unflatten(frame_.clamp(thread_ + first, count) * width, shape));
      shares_.push_back({operand, position, place, {thread_ + first, count}, Variable(zeros)});
    }
  }

  void share_left() {
    deal(product_.operands[0], {thin_rows(extents_), layout_.parallel_runs, layout_.depth}, kWidth,
         [&](const Position& at) {
           return std::pair(
               Position{block_[0], at[0], 0, at[1] * kChainRun + at[2] + lanes(kWidth)},
               left_at(at[0], at[1], at[2]));
         });
  }

  void share_right() {
    if (layout_.is_packed) return share_packed();
    const bool deep = layout_.along_depth;
    const int across = deep ? 1 : layout_.width;
    const Dims shape = deep ? Dims{layout_.parallel_runs, layout_.columns, layout_.depth}
                            : Dims{layout_.parallel_runs, layout_.depth, layout_.columns};
    deal(layout_.stored, shape, layout_.width, [&](const Position& at) {
      const Index &column = at[deep ? 1 : 2], &k = at[deep ? 2 : 1];
      // Past the last column any will do.
      const Index vector =
          frame_.clamp((first_column() + column) / across, ceil_div(extents_[kN], across));
      return std::pair(Position{block_[0], 0, vector * across + lanes(across),
                                at[0] * kChainRun + k + lanes(layout_.width / across)},
                       right_at(at[0], column, k));
    });
  }

  void share_packed() {
    const int width = layout_.width;
    deal(layout_.stored, {layout_.parallel_runs, layout_.depth / width, layout_.columns, width},
         width, [&](const Position& at) {
           const Index k = at[1] * width;
           return std::pair(
               Position{block_[0], 0, frame_.clamp(first_column() + at[2], extents_[kN]),
                        at[0] * kChainRun + k + lanes(width)},
               right_at(at[0], at[2], k));
         });
  }

  void fetch(const Index& start) const {
    for (const Share& share : shares_) {
      Position position = share.position;
      position[kDepth] = position[kDepth] + start;
      frame_.only_if(share.exists, [&] {
        share.values.set(extents_[kDepth] % width_of(position[kDepth]) == 0
                             ? padded_vector(frame_, position, share.operand, kDepth)
                             : Elements(frame_, position).padded(share.operand, kDepth, zero()));
      });
    }
  }

  void multiply(const Index& slot, int64_t rows) const {
    const int width = layout_.along_depth ? layout_.width : 1;
    frame_.loop(layout_.depth / kBatchedTerms, [&](const Index& batch) {
      const Index first = batch * kBatchedTerms;
      std::vector<Reg> b;
      for (int k = 0; k < kBatchedTerms; k += width) {
        Reg terms = load(right_at(slot, column(), first + k), width);
        if (terms.dtype() != product_.dtype) {
          terms = emit_elementwise(Op::Convert, product_.dtype, {terms});
        }
        for (int i = 0; i < width; ++i) b.push_back(lane(terms, i));
      }
      for (int k = 0; k < kBatchedTerms; k += kWidth) {
        for (int64_t row = 0; row < rows; ++row) {
          const Reg a = load(left_at(row, slot, first + k), kWidth);
          for (int i = 0; i < kWidth; ++i)
            sums_[row].set(fma(lane(a, i), b[k + i], sums_[row].get()));
        }
      }
    });
  }

  void end_run(const Index& run, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      frame_.only_if({run, runs_}, [&] { store(partial(run, row), sums_[row].get()); });
      sums_[row].set(zero());
    }
  }

  Frame& frame_;
  const StagedLayout layout_;
  const Shape& extents_;
  const int64_t most_rows_;
  const Expr& product_;
  const Size runs_;
  const Index thread_;
  /// The batch, and the number of the block's columns.
  const Position block_;
  const Pointer left_, right_, partials_;
  std::vector<Share> shares_;
  std::vector<Variable> sums_;
};

Schedule schedule_direct(const Kernel& kernel, const GpuMachine& machine) {
  const Size runs = count_runs(kernel.extents);
  const int64_t column_bytes =
      runs.high() * thin_rows(kernel.extents).high() * size_of(kernel[product_of(kernel)].dtype);
  const int parallel_runs = int(std::min<int64_t>(runs.high(), 16));
  const int columns = 16 * column_bytes > machine.block.shared_bytes ? 8
                      : runs.high() == 1                             ? 64
                      : runs.high() < 4                              ? 32
                                                                     : 16;
  const ThinLayout layout{runs, parallel_runs, columns};
  const auto emit = [=](Frame& frame) { ThinDot(frame, layout).emit(); };
  return {
      "thin_dot",
      {{ceil_div(kernel.extents[kBatch] * kernel.extents[kN], columns), emit, layout.threads()}}};
}

Schedule schedule_direct_or_staged(const Kernel& kernel, const GpuMachine& machine) {
  const Shape& extents = kernel.extents;
  const auto direct = [&] { return schedule_direct(kernel, machine); };
  const std::optional<StagedLayout> layout = choose_staged_layout(kernel, machine);
  if (!layout) return direct();
  const auto staged = [&] {
    const auto emit = [layout = *layout](Frame& frame) { StagedThinDot(frame, layout).emit(); };
    const Size blocks = extents[kBatch] * ceil_div(extents[kN], layout->columns);
    return Schedule{"staged_thin_dot", {{blocks, emit, StagedLayout::kThreads}}};
  };
  const bool is_narrow = size_of(kernel[layout->stored].dtype) != 4;
  if (is_narrow || (layout->along_depth && !layout->is_packed)) return staged();
  const Size threads = extents[kBatch] * extents[kN] * count_runs(extents);
  return by_size(threads >= machine.multiprocessors * StagedLayout::kThreads, direct, staged);
}

}  // namespace

Schedule schedule_thin_dot(const Kernel& kernel, const GpuMachine& machine) {
  Schedule schedule = schedule_direct_or_staged(kernel, machine);
  for (Step& step : schedule.steps) step.when.push_back(kernel.extents[kM] > 0);
  return schedule;
}

}  // namespace detc::cuda
