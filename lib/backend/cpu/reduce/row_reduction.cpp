#include <map>

#include "backend/cpu/common/memory.h"
#include "backend/cpu/common/tiling.h"
#include "backend/cpu/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/reduction.h"

namespace detc::cpu {
namespace {

/// The values that are cheaper to keep from one pass over a row than to compute again in a later
/// one, each with the pass that first computes it.
std::map<ExprId, int> values_to_keep(const Kernel& kernel, const Stages& stages) {
  constexpr int64_t kWorthKeeping = 3;
  std::map<ExprId, int> kept, first_pass;
  for (int pass = 0; pass <= stages.count(); ++pass) {
    std::vector<int64_t> cost(kernel.exprs.size());
    for (ExprId id = 0; id < ExprId(cost.size()); ++id) {
      if (!kernel[id].varies_with(kTerm)) continue;
      cost[id] = cost_of(kernel[id]);
      for (ExprId input : dependencies(kernel[id])) cost[id] += cost[input];
      cost[id] = kept.contains(id) ? 1 : std::min(cost[id], kWorthKeeping);
    }
    std::vector<bool> needed(cost.size());
    for (ExprId root : stages.roots(pass)) needed[root] = true;
    for (ExprId id = ExprId(cost.size()) - 1; id >= 0; --id) {
      if (!needed[id] || !kernel[id].varies_with(kTerm) || kept.contains(id)) continue;
      const int first = first_pass.try_emplace(id, pass).first->second;
      if (first < pass && cost[id] >= kWorthKeeping) {
        kept[id] = first;
      } else {
        for (ExprId input : dependencies(kernel[id])) needed[input] = true;
      }
    }
  }
  return kept;
}

/// Reduces one row at a time, with the 32 lanes of the order as one vector.
class RowReduction {
 public:
  RowReduction(Frame& frame, const Size& length)
      : frame_(frame),
        kernel_(frame.kernel()),
        stages_(kernel_),
        length_(length),
        width_(lanes_in_use(kernel_, length)),
        fetching_pass_(stages_.is_one_pass() ? -1 : stages_.count() - 1) {
    for (const Expr& expr : kernel_.exprs) {
      // What the next row shares with this one, as it does a mask, is in cache already.
      if (expr.kind == Expr::Kind::Load && expr.varies_with(kRow) && expr.varies_with(kTerm) &&
          stride_along(kernel_, expr, kTerm) == 1 && stride_along(kernel_, expr, kRow) != 0) {
        streams_.push_back(&expr);
      }
    }
    for (const auto& [id, pass] : values_to_keep(kernel_, stages_)) {
      kept_.push_back(
          {id, pass, frame.allocate(kernel_[id].dtype, round_up(length.high(), width_))});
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
  struct Kept {
    ExprId id;
    int pass;
    Pointer values;
  };

  void run_pass(int pass, const Elements& row, const Index& first, const Size& count,
                const std::function<void(Elements&)>& visit) {
    for_each_tile(frame_, count, width_, [&](const Index& start, const Size&) {
      Elements at(frame_, {row_number_, first + start + lanes(width_)}, &row);
      for (const Kept& kept : kept_) {
        if (kept.pass < pass)
          at.provide(kept.id, load(frame_.address(kept.values, first + start), width_));
      }
      for (const Kept& kept : kept_) {
        if (kept.pass == pass)
          store(frame_.address(kept.values, first + start), splat(at[kept.id], width_));
      }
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
  std::vector<const Expr*> streams_;
  std::vector<Kept> kept_;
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
