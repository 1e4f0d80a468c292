#include <algorithm>

#include "backend/cpu/common/tiling.h"
#include "backend/cpu/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/reduction.h"

namespace detc::cpu {
namespace {

/// Reduces as many rows as a vector has lanes, one after another, and then folds and finishes them
/// together, so that the folds and the epilogue fill their vectors.
class BatchedRows {
 public:
  BatchedRows(Frame& frame, const Size& length, int batch)
      : frame_(frame),
        stages_(frame.kernel()),
        reducers_(stages_.reducers(0)),
        length_(length),
        batch_(batch),
        lanes_(lanes_in_use(frame.kernel(), length)),
        kept_(std::min(lanes_, batch)) {
    for (const Reducer& reducer : reducers_) {
      const State start = reducer.start();
      states_.push_back(frame.allocate(start[0].dtype(), std::ssize(start) * stride()));
    }
  }

  void emit(const Index& first, const Size& count) {
    if (!reducers_.empty()) frame_.loop(count, [&](const Index& i) { take_row(first + i, i); });
    Elements rows = Elements(frame_, {first + lanes(batch_)}).limit_lanes(count);
    for (size_t i = 0; i < reducers_.size(); ++i) reducers_[i].finish(fold(i, rows), rows);
    stages_.hoist(stages_.count(), rows);
    stages_.store_row(rows);
  }

 private:
  int64_t stride() const { return int64_t{batch_} * kept_; }

  void take_row(const Index& number, const Index& place) {
    Elements row(frame_, {number});
    stages_.hoist(0, row);
    const Accumulators own(reducers_, lanes_);
    for_each_tile(frame_, length_, lanes_, [&](const Index& start, const Size&) {
      Elements at(frame_, {number, start + lanes(lanes_)}, &row);
      own.take(at);
    });
    for (size_t i = 0; i < reducers_.size(); ++i) {
      store_state(frame_.address(states_[i], place * kept_), stride(),
                  reducers_[i].fold_lanes(own[i], reducers_[i].terms_of(row), kept_));
    }
  }

  /// Each round makes one vector of two, with half the lanes for each row.
  State fold(size_t number, const Elements& rows) {
    const Reducer& reducer = reducers_[number];
    std::vector<State> vectors(kept_);
    for (int i = 0; i < kept_; ++i) {
      vectors[i] =
          load_state(states_[number] + int64_t{i} * batch_, stride(), reducer.start(batch_));
    }
    for (int half = kept_ / 2; half > 0; half /= 2) {
      const auto picked = [&](State a, const State& b, int offset) {
        std::vector<int> places(batch_);
        for (int i = 0; i < batch_; ++i) places[i] = i / half * 2 * half + i % half + offset;
        for (size_t part = 0; part < a.size(); ++part)
          a[part] = pick_lanes(a[part], b[part], places);
        return a;
      };
      for (size_t i = 0; i < size_t(half); ++i) {
        const State low = picked(vectors[2 * i], vectors[2 * i + 1], 0);
        const State high = picked(vectors[2 * i], vectors[2 * i + 1], half);
        vectors[i] = reducer.join(low, high, reducer.terms_of(rows), lanes(batch_) % half, half);
      }
    }
    return vectors[0];
  }

  Frame& frame_;
  const Stages stages_;
  const std::vector<Reducer> reducers_;
  const Size length_;
  const int batch_;
  const int lanes_;
  /// The lanes of each row that are left to fold together.
  const int kept_;
  std::vector<Pointer> states_;
};

}  // namespace

bool can_batch_rows(const Kernel& kernel, const Size& length) {
  constexpr int64_t kFewestRows = 16;
  // The rows of a batch must fold with the same counts.
  const bool alike = std::ranges::all_of(kernel.exprs, [](const Expr& expr) {
    return expr.kind != Expr::Kind::Reduce || expr.index.is_constant();
  });
  const Stages stages(kernel);
  return alike && stages.is_one_pass() && kernel.order == Order::Lanes &&
         kernel.extents[kRow].high() >= kFewestRows && length.high() <= kLaneBlock &&
         (!reduces_columns(kernel) || contiguity(kernel, stages.roots(0), kTerm) > 0);
}

Schedule schedule_batched_rows(const Kernel& kernel, const Size& length,
                               const CpuMachine& machine) {
  const int batch = machine.vector_bytes / 4;
  const Size cost = batch * max(length, 1) * cost_per_element(kernel);
  const auto rows = Tiling::with_blocks_of(kernel.extents[kRow], batch, kTaskCost / cost);
  const auto emit = [=](Frame& frame) {
    BatchedRows reduction(frame, length, batch);
    rows.for_each(frame, frame.task(), [&](const Index& first, const Index&, const Size& count) {
      reduction.emit(first, count);
    });
  };
  return {"rows", {{rows.blocks, emit}}};
}

}  // namespace detc::cpu
