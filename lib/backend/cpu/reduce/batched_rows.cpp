#include <algorithm>

#include "backend/cpu/common/tiling.h"
#include "backend/cpu/reduce/kept_terms.h"
#include "backend/cpu/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/reduction.h"

namespace detc::cpu {
namespace {

/// The values of whole rows that the terms `roots` read directly.
std::vector<ExprId> row_values_under(const Kernel& kernel, const std::vector<ExprId>& roots) {
  std::vector<bool> needed(kernel.exprs.size());
  for (const ExprId root : roots) needed[root] = true;
  std::vector<ExprId> found;
  for (ExprId id = ExprId(needed.size()) - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    if (kernel[id].varies_with(kTerm)) {
      for (const ExprId input : dependencies(kernel[id])) needed[input] = true;
    } else if (kernel[id].varies_with(kRow)) {
      found.push_back(id);
    }
  }
  return found;
}

/// Reduces as many rows as a vector has lanes, one after another, and then folds and finishes them
/// together, so that the folds and the work on their results fill their vectors.
class BatchedRows {
 public:
  BatchedRows(Frame& frame, const Size& length, int batch)
      : frame_(frame),
        stages_(frame.kernel()),
        length_(length),
        batch_(batch),
        lanes_(lanes_in_use(frame.kernel(), length)),
        kept_(std::min(lanes_, batch)),
        terms_(frame, stages_, int64_t{batch} * lanes_) {}

  void emit(const Index& first, const Size& count) {
    Elements rows = Elements(frame_, {first + lanes(batch_)}).limit_lanes(count);
    const Batch batch{first, count, rows};
    for (int stage = 0; stage < stages_.count(); ++stage) reduce(stage, batch);
    stages_.hoist(stages_.count(), rows);
    stages_.store_row(rows);
    if (!stages_.stores_terms()) return;
    for_each_row(stages_.count(), batch, [&](const Elements& row, const Index& place) {
      run_pass(stages_.count(), row, place, [&](Elements& at) { stages_.store_terms(at); });
    });
  }

 private:
  struct Batch {
    Index first;
    Size count;
    /// With a row in each lane.
    Elements& rows;
  };

  int64_t stride() const { return int64_t{batch_} * kept_; }

  /// Gives each row, with what the pass needs of the earlier stages, and its place in the batch.
  void for_each_row(int pass, const Batch& batch,
                    const std::function<void(const Elements&, const Index&)>& visit) {
    std::vector<std::pair<ExprId, Pointer>> known;
    if (pass > 0) {
      for (const ExprId id : row_values_under(frame_.kernel(), stages_.roots(pass))) {
        known.emplace_back(id, frame_.allocate(frame_.kernel()[id].dtype, batch_));
        store(known.back().second, splat(batch.rows[id], batch_));
      }
    }
    frame_.loop(batch.count, [&](const Index& place) {
      Elements row(frame_, {batch.first + place});
      for (const auto& [id, values] : known) row.provide(id, load(frame_.address(values, place)));
      stages_.hoist(0, row);
      visit(row, place);
    });
  }

  void run_pass(int pass, const Elements& row, const Index& place,
                const std::function<void(Elements&)>& visit) {
    for_each_tile(frame_, length_, lanes_, [&](const Index& start, const Size&) {
      Elements at(frame_, {row.position()[kRow], start + lanes(lanes_)}, &row);
      terms_.exchange(pass, at, place * lanes_);
      visit(at);
    });
  }

  void reduce(int stage, const Batch& batch) {
    const std::vector<Reducer> reducers = stages_.reducers(stage);
    std::vector<Pointer> states;
    for (const Reducer& reducer : reducers) {
      const State start = reducer.start();
      states.push_back(frame_.allocate(start[0].dtype(), std::ssize(start) * stride()));
    }
    for_each_row(stage, batch, [&](const Elements& row, const Index& place) {
      const Accumulators own(reducers, lanes_);
      run_pass(stage, row, place, [&](Elements& at) { own.take(at); });
      for (size_t i = 0; i < reducers.size(); ++i) {
        store_state(frame_.address(states[i], place * kept_), stride(),
                    reducers[i].fold_lanes(own[i], reducers[i].terms_of(row), kept_));
      }
    });
    for (size_t i = 0; i < reducers.size(); ++i) {
      reducers[i].finish(fold(reducers[i], states[i], batch.rows), batch.rows);
    }
  }

  /// Each round makes one vector of two, with half the lanes for each row.
  State fold(const Reducer& reducer, Pointer states, const Elements& rows) {
    std::vector<State> vectors(kept_);
    for (int i = 0; i < kept_; ++i) {
      vectors[i] = load_state(states + int64_t{i} * batch_, stride(), reducer.start(batch_));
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
  const Size length_;
  const int batch_;
  const int lanes_;
  /// The lanes of each row that are left to fold together.
  const int kept_;
  const KeptTerms terms_;
};

}  // namespace

bool can_batch_rows(const Kernel& kernel, const Size& length) {
  constexpr int64_t kFewestRows = 16;
  // The rows of a batch must fold with the same counts.
  const bool alike = std::ranges::all_of(kernel.exprs, [](const Expr& expr) {
    return expr.kind != Expr::Kind::Reduce || expr.index.is_constant();
  });
  const Stages stages(kernel);
  // A row that is passed over again must be one vector, so that the batch stays in cache.
  const Size& terms = kernel.extents[kTerm];
  const bool is_short = terms.is_fixed() && terms.fixed() <= kLanes && !reduces_columns(kernel);
  return alike && (stages.is_one_pass() || is_short) && kernel.order == Order::Lanes &&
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
