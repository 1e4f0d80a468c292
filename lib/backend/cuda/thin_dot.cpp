#include <algorithm>

#include "backend/analysis.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/schedules.h"
#include "backend/elements.h"

namespace detc::cuda {
namespace {

/// Terms that a thread loads before it needs the first.
constexpr int kBatchedTerms = 32;
constexpr int kWidth = 4;

/// A thread sums one run of one column at a time, for all rows, straight from global memory.
struct ThinLayout {
  int64_t runs;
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
        product_(product_of(frame.kernel())),
        zero_(constant(frame.kernel()[product_].dtype, 0)),
        thread_(frame.variable(thread_number(), layout.threads())),
        // Columns are numbered through all batches.
        wanted_(frame.task() * layout.columns + thread_ % layout.columns),
        column_(frame.clamp(wanted_, extents_[kBatch] * extents_[kN])),
        partials_(frame.allocate(zero_.dtype(), layout.runs * extents_[kM] * layout.columns)) {}

  void emit() {
    const Index slot = thread_ / layout_.columns;
    frame_.loop(ceil_div(layout_.runs, layout_.parallel_runs), [&](const Index& round) {
      const Index run = round * layout_.parallel_runs + slot;
      frame_.only_if({run, layout_.runs},
                     [&] { sum_run(frame_.variable(frame_.value(run), layout_.runs)); });
    });
    block_barrier();
    frame_.only_if({wanted_, extents_[kBatch] * extents_[kN]}, [&] {
      frame_.loop(ceil_div(extents_[kM], layout_.parallel_runs), [&](const Index& round) {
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
                          (run * extents_[kM] + row) * layout_.columns + thread_ % layout_.columns);
  }

  void sum_run(const Index& run) {
    const std::vector<ExprId>& operands = frame_.kernel()[product_].operands;
    const int64_t length = std::min(extents_[kDepth], kChainRun);
    const int64_t batched = std::min<int64_t>(kBatchedTerms, round_up(length, kWidth));
    std::vector<Variable> sums;
    sums.reserve(extents_[kM]);
    for (int64_t row = 0; row < extents_[kM]; ++row) sums.emplace_back(zero_);
    frame_.loop(ceil_div(length, batched), [&](const Index& batch) {
      const Index first = run * kChainRun + batch * batched + lanes(kWidth);
      std::vector<Reg> b;
      for (int64_t k = 0; k < batched; k += kWidth) {
        b.push_back(Elements(frame_, at(0, first + k)).padded(operands[1], kDepth, zero_));
      }
      for (int64_t k = 0; k < batched; k += kWidth) {
        for (int64_t row = 0; row < extents_[kM]; ++row) {
          const Reg a = Elements(frame_, at(row, first + k)).padded(operands[0], kDepth, zero_);
          for (int i = 0; i < kWidth; ++i) {
            sums[row].set(fma(lane(a, i), lane(b[k / kWidth], i), sums[row].get()));
          }
        }
      }
    });
    for (int64_t row = 0; row < extents_[kM]; ++row) store(partial(run, row), sums[row].get());
  }

  void finish(const Index& row) {
    // Starting from +0 has the effect of adding it last.
    const Variable total(zero_);
    const int64_t unroll = layout_.runs <= 16 ? layout_.runs : 1;
    frame_.loop(layout_.runs / unroll, [&](const Index& run) {
      for (int64_t i = 0; i < unroll; ++i) total.set(total.get() + load(partial(run + i, row)));
    });
    Elements result(frame_, at(row, 0));
    result.provide(product_, total.get());
    result.store_all();
  }

  Frame& frame_;
  const ThinLayout layout_;
  const Dims& extents_;
  const ExprId product_;
  const Reg zero_;
  const Index thread_, wanted_, column_;
  const Pointer partials_;
};

}  // namespace

Schedule schedule_thin_dot(const Kernel& kernel) {
  const int64_t runs = ceil_div(kernel.extents[kDepth], kChainRun);
  const int64_t column_bytes =
      runs * kernel.extents[kM] * size_of(kernel[product_of(kernel)].dtype);
  const int parallel_runs = int(std::min<int64_t>(runs, 16));
  const int columns = 16 * column_bytes > kMaxSharedBytes ? 8 : runs == 1 ? 64 : runs < 4 ? 32 : 16;
  const ThinLayout layout{runs, parallel_runs, columns};
  const auto emit = [=](Frame& frame) { ThinDot(frame, layout).emit(); };
  return {
      "thin_dot",
      {{ceil_div(kernel.extents[kBatch] * kernel.extents[kN], columns), emit, layout.threads()}}};
}

}  // namespace detc::cuda
