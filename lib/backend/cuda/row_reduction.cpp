#include <algorithm>
#include <bit>
#include <list>

#include "backend/analysis.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/schedules.h"
#include "backend/reduction.h"

namespace detc::cuda {
namespace {

/// A team of threads holds the lanes of one block of terms, `width` neighbouring lanes each.
struct RowLayout {
  int width;
  int team;
  /// Blocks of terms per row. With more than one, a thread block has one row.
  int parts;
  int rows_per_block;
  /// Terms per lane.
  int steps;
  /// Rows per team, so that a thread has enough bytes in flight.
  int repeats;

  int threads() const { return int(round_up(team * parts * rows_per_block, kWarp)); }
};

RowLayout choose_layout(const Kernel& kernel) {
  constexpr int kThreads = 128;
  // Between passes a thread keeps its terms in registers.
  constexpr int kMaxKeptTerms = 32;
  const int64_t rows = kernel.extents[kRow], length = kernel.extents[kTerm];
  const int lanes = lanes_in_use(kernel);
  const int parts = int(ceil_div(length, kLaneBlock));
  const int steps = int(ceil_div(std::min(length, kLaneBlock), lanes));
  int width = std::min({lanes, 4, kAccessBytes / widest_access(kernel, kTerm)});
  while (width > 1 &&
         (parts > 1 || straight_run(kernel, kTerm) % width != 0 || steps * width > kMaxKeptTerms ||
          rows * lanes / width < 2 * kMultiprocessors * kThreads)) {
    width /= 2;
  }
  const int team = lanes / width;
  const int threads = rows * team < kMultiprocessors * kThreads ? kWarp : kThreads;
  const bool starved = steps * width * widest_access(kernel, kTerm) < kAccessBytes &&
                       rows * team >= 64 * kMultiprocessors * kThreads;
  return {width, team, parts, parts > 1 ? 1 : threads / team, steps, starved ? 4 : 1};
}

/// Every pass over the row is unrolled, so what several passes need stays in registers.
class RowReduction {
 public:
  RowReduction(Frame& frame, const RowLayout& layout, int repeat)
      : frame_(frame),
        layout_(layout),
        stages_(frame.kernel()),
        thread_(frame.variable(thread_number(), layout.threads())),
        part_(thread_ / layout.team % layout.parts),
        wanted_row_((frame.task() * layout.repeats + repeat) * layout.rows_per_block +
                    thread_ / (layout.team * layout.parts)),
        // Threads past the last row still take part in shuffles.
        row_number_(frame.clamp(wanted_row_, frame.kernel().extents[kRow])),
        row_(frame, {row_number_}) {
    const Index first =
        part_ * kLaneBlock + thread_ % layout.team * layout.width + lanes(layout.width);
    terms_.reserve(layout.steps);
    for (int step = 0; step < layout.steps; ++step) {
      terms_.emplace_back(frame, Position{row_number_, first + step * kLanes}, &row_);
    }
  }

  void start_loads() {
    stages_.hoist(0, row_);
    for (Elements& at : terms_) {
      for (const ExprId root : stages_.roots(0)) at[root];
    }
  }

  void emit() {
    for (int stage = 0; stage < stages_.count(); ++stage) {
      stages_.hoist(stage, row_);
      for (const Reducer& reducer : stages_.reducers(stage)) {
        State state = reducer.start(layout_.width);
        for (Elements& at : terms_) state = reducer.take(state, at);
        const Tally tally = reducer.terms_of(row_, part_);
        state = reducer.fold_lanes(fold_threads(reducer, state, tally, layout_.team), tally);
        if (layout_.parts > 1) state = fold_parts(reducer, state);
        reducer.finish(
            stage + 1 < stages_.count() || stages_.stores_terms() ? share(reducer, state) : state,
            row_);
      }
    }
    stages_.hoist(stages_.count(), row_);
    frame_.only_if({wanted_row_, frame_.kernel().extents[kRow]}, [&] {
      for (Elements& at : terms_) stages_.store_terms(at);
      frame_.only_if({thread_ % (layout_.team * layout_.parts), 1},
                     [&] { stages_.store_row(row_); });
    });
  }

 private:
  /// The first of each `threads` ends with their lanes. If a join commutes, so do the others.
  State fold_threads(const Reducer& reducer, State state, const Tally& tally, int threads) const {
    const int width = state[0].width();
    for (int half = threads / 2; half > 0; half /= 2) {
      const State other = map_state(state, [&](Reg x) { return shuffle_xor(x, half); });
      state =
          reducer.join(state, other, tally, thread_ % half * width + lanes(width), half * width);
    }
    return state;
  }

  /// Gives the whole team the state of its first thread.
  State share(const Reducer& reducer, const State& state) const {
    if (reducer.commutes()) return state;
    const Reg first = frame_.value(thread_ % kWarp - thread_ % layout_.team);
    return map_state(state, [&](Reg x) { return shuffle(x, first); });
  }

  /// A row has fewer than 32 parts, so each part's result is alone in its lane.
  State fold_parts(const Reducer& reducer, const State& state) {
    const int parts = layout_.parts;
    const Pointer partials = frame_.allocate(state[0].dtype(), std::ssize(state) * parts);
    frame_.only_if({thread_ % kWarp, 1},
                   [&] { store_state(frame_.address(partials, part_), parts, state); });
    block_barrier();
    const int lanes = int(std::bit_ceil(unsigned(parts)));
    const Index lane = thread_ % lanes;
    State partial = load_state(frame_.address(partials, frame_.clamp(lane, parts)), parts, state);
    if (lanes > parts) partial = select(frame_.holds({lane, parts}), partial, reducer.start());
    return fold_threads(reducer, partial, reducer.blocks_of(row_), lanes);
  }

  Frame& frame_;
  const RowLayout layout_;
  const Stages stages_;
  const Index thread_, part_, wanted_row_, row_number_;
  Elements row_;
  std::vector<Elements> terms_;
};

}  // namespace

Schedule schedule_row_reduction(const Kernel& kernel) {
  const RowLayout layout = choose_layout(kernel);
  const auto emit = [=](Frame& frame) {
    std::list<RowReduction> rows;
    for (int i = 0; i < layout.repeats; ++i) {
      rows.emplace_back(frame, layout, i);
      if (layout.repeats > 1) rows.back().start_loads();
    }
    for (RowReduction& row : rows) row.emit();
  };
  const int rows_per_block = layout.rows_per_block * layout.repeats;
  return {"rows", {{ceil_div(kernel.extents[kRow], rows_per_block), emit, layout.threads()}}};
}

}  // namespace detc::cuda
