#include "backend/cpu/common/memory.h"
#include "backend/cpu/common/tiling.h"
#include "backend/cpu/reduce/kept_terms.h"
#include "backend/cpu/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/reduction.h"

namespace detc::cpu {
namespace {

/// Reduces one row at a time, with the 32 lanes of the order as one vector.
class RowReduction {
 public:
  RowReduction(Frame& frame, const Size& length)
      : frame_(frame),
        kernel_(frame.kernel()),
        stages_(kernel_),
        length_(length),
        width_(lanes_in_use(kernel_, length)),
        fetching_pass_(stages_.is_one_pass() ? -1 : stages_.count() - 1),
        kept_(frame, stages_, round_up(length.high(), width_)) {
    for (const Expr& expr : kernel_.exprs) {
      // What the next row shares with this one, as it does a mask, is in cache already.
      if (expr.kind == Expr::Kind::Load && expr.varies_with(kRow) && expr.varies_with(kTerm) &&
          stride_along(kernel_, expr, kTerm) == 1 && stride_along(kernel_, expr, kRow) != 0) {
        streams_.push_back(&expr);
      }
    }
  }

  void emit(const Index& number) {
    row_number_ = number;
    Elements row(frame_, {number});
    for (int stage = 0; stage < stages_.count(); ++stage) {
      stages_.hoist(stage, row);
      const std::vector<Reducer> reducers = stages_.reducers(stage);
      const std::vector<State> states = length_.high() <= kLaneBlock
                                            ? reduce_block(stage, row, 0, length_)
                                            : reduce_blocks(stage, row);
      for (size_t i = 0; i < states.size(); ++i) reducers[i].finish(states[i], row);
    }
    stages_.hoist(stages_.count(), row);
    stages_.store_row(row);
    if (!stages_.stores_terms()) return;
    run_pass(stages_.count(), row, 0, length_, [&](Elements& at) { stages_.store_terms(at); });
  }

 private:
  void run_pass(int pass, const Elements& row, const Index& first, const Size& count,
                const std::function<void(Elements&)>& visit) {
    for_each_tile(frame_, count, width_, [&](const Index& start, const Size&) {
      Elements at(frame_, {row_number_, first + start + lanes(width_)}, &row);
      kept_.exchange(pass, at, first + start);
      if (pass == fetching_pass_) prefetch_next_row(first + start);
      visit(at);
    });
  }

  void prefetch_next_row(const Index& term) {
    constexpr int64_t kFetchedAhead = 256;
    const Position next = {row_number_ + ceil_div(kFetchedAhead, max(length_, 1)), term};
    for (const Expr* load : streams_) {
      prefetch_at(frame_, load->parameter, load->index, next, width_);
    }
    for (const Store& store : kernel_.stores) {
      if (!store.varies_with(kTerm) || should_stream(kernel_, store.parameter, width_)) continue;
      prefetch_at(frame_, store.parameter, store.index, {row_number_, term}, width_);
    }
  }

  std::vector<State> reduce_block(int stage, const Elements& row, const Index& first,
                                  const Size& count) {
    const std::vector<Reducer> reducers = stages_.reducers(stage);
    Accumulators lanes(reducers, width_);
    run_pass(stage, row, first, count, [&](Elements& at) { lanes.take(at); });
    std::vector<State> states(reducers.size());
    for (size_t i = 0; i < states.size(); ++i) {
      states[i] = reducers[i].fold_lanes(lanes[i], reducers[i].terms_of(row, first / kLaneBlock));
    }
    return states;
  }

  /// A row has fewer than 32 blocks, so each block's result is alone in its lane.
  std::vector<State> reduce_blocks(int stage, const Elements& row) {
    const std::vector<Reducer> reducers = stages_.reducers(stage);
    Accumulators blocks(reducers, width_for(ceil_div(length_, kLaneBlock)));
    for_each_tile(frame_, length_, kLaneBlock, [&](const Index& first, const Size& count) {
      const Reg own_lane =
          lane_numbers(DType::I32, blocks.width()) == frame_.value(first / kLaneBlock, DType::I32);
      const std::vector<State> states = reduce_block(stage, row, first, count);
      for (size_t i = 0; i < states.size(); ++i)
        blocks.set(i, select(own_lane, states[i], blocks[i]));
    });
    std::vector<State> states(reducers.size());
    for (size_t i = 0; i < states.size(); ++i) {
      states[i] = reducers[i].fold_lanes(blocks[i], reducers[i].blocks_of(row));
    }
    return states;
  }

  Frame& frame_;
  const Kernel& kernel_;
  const Stages stages_;
  const Size length_;
  const int width_;
  /// The last reduction finds its row in cache, so memory is free to fetch the next meanwhile.
  const int fetching_pass_;
  const KeptTerms kept_;
  std::vector<const Expr*> streams_;
  Index row_number_;
};

}  // namespace

Schedule schedule_row_reduction(const Kernel& kernel, const Size& length) {
  const Size row_cost = round_up(max(length, 1), kLanes) * cost_per_element(kernel);
  const auto rows = Tiling::with_blocks_of(kernel.extents[kRow], 1, kTaskCost / row_cost);
  const auto emit = [=](Frame& frame) {
    RowReduction reduction(frame, length);
    rows.for_each(frame, frame.task(),
                  [&](const Index& row, const Index&, const Size&) { reduction.emit(row); });
  };
  return {"rows", {{rows.blocks, emit}}};
}

}  // namespace detc::cpu
