#include <algorithm>
#include <map>

#include "backend/cpu/common/memory.h"
#include "backend/cpu/common/tiling.h"
#include "backend/cpu/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/reduction.h"

namespace detc::cpu {
namespace {

/// Terms that a lane takes between loading its state and storing it.
constexpr int64_t kTermsPerVisit = 4;

/// Reduces a block of neighbouring rows, which are columns in memory, with a vector across them.
/// It works lane by lane, so that it reads long contiguous spans and its states stay in cache.
class ColumnReduction {
 public:
  ColumnReduction(Frame& frame, const Size& length, const Tiling& vectors, const Index& block)
      : frame_(frame),
        stages_(frame.kernel()),
        vectors_(vectors),
        block_(block),
        length_(length),
        lanes_(lanes_in_use(frame.kernel(), length)) {
    for (int stage = 0; stage < stages_.count(); ++stage) {
      for (const Reducer& reducer : stages_.reducers(stage)) {
        const State start = reducer.start();
        states_[reducer.id()] =
            frame.allocate(start[0].dtype(), std::ssize(start) * lanes_ * vectors.block_size());
      }
    }
  }

  void emit(const Index& first_row) {
    first_row_ = first_row;
    for (int stage = 0; stage < stages_.count(); ++stage) {
      reduce_lanes(stage);
      fold(stage);
    }
    for_each_vector(stages_.count(), [&](Vector& vector) {
      stages_.store_row(vector.row);
      if (!stages_.stores_terms()) return;
      frame_.loop(length_, [&](const Index& term) {
        Elements at = element(vector, term);
        stages_.store_terms(at);
      });
    });
  }

 private:
  struct Vector {
    Index rows, offset;
    Size size;
    Elements row;
  };

  Elements element(const Vector& vector, const Index& term) {
    return Elements(frame_, {vector.rows, term}, &vector.row).limit_lanes(vector.size);
  }

  Pointer slot(const Reducer& reducer, const Index& lane, const Vector& vector) {
    const Index element = lane * vectors_.block_size() + vector.offset;
    return frame_.address(states_.at(reducer.id()), element * std::ssize(reducer.start()));
  }

  State get(const Reducer& reducer, const Index& lane, const Vector& vector) {
    return load_state(slot(reducer, lane, vector), vectors_.tile,
                      reducer.start(vector.row.width()));
  }

  void put(const Reducer& reducer, const Index& lane, const Vector& vector, const State& state) {
    store_state(slot(reducer, lane, vector), vectors_.tile, state);
  }

  /// Visits the block with the results of the stages before `stage`, which lie in lane 0.
  void for_each_vector(int stage, const std::function<void(Vector&)>& visit) {
    vectors_.for_each(
        frame_, block_, [&](const Index& start, const Index& offset, const Size& size) {
          const Index rows = first_row_ + start + lanes(width_for(size));
          Vector vector{rows, offset, size, Elements(frame_, {rows}).limit_lanes(size)};
          for (int earlier = 0; earlier < stage; ++earlier) {
            for (const Reducer& reducer : stages_.reducers(earlier)) {
              reducer.finish(get(reducer, 0, vector), vector.row);
            }
          }
          stages_.hoist(stage, vector.row);
          visit(vector);
        });
  }

  /// A visit's spans are too short for the processor to see the next ones coming.
  void prefetch_terms(int stage, const Vector& vector, const Index& term) {
    const int64_t uncached_elements =
        current_target().cpu().shared_cache_bytes / 2 / size_of(DType::F32);
    const Kernel& kernel = frame_.kernel();
    const Index row = vector.rows - lanes(vector.row.width());
    for (const ExprId id : needed_by(kernel, stages_.roots(stage))) {
      const Expr& load = kernel[id];
      if (is_predictable_load(kernel, load, kRow) && load.varies_with(kTerm) &&
          kernel.parameters[load.parameter].elements.high() >= uncached_elements &&
          stride_along(kernel, load, kTerm) >= vectors_.tile) {
        prefetch_element(frame_, load.parameter, load.index, {row, term});
      }
    }
  }

  /// Unrolled, unless the count depends on the sizes of the run.
  void for_each_step(const Size& count, const std::function<void(const Index&)>& visit) {
    if (!count.is_fixed()) return frame_.loop(count, visit);
    for (int64_t i = 0; i < count.fixed(); ++i) visit(i);
  }

  void reduce_lanes(int stage) {
    const std::vector<Reducer> reducers = stages_.reducers(stage);
    frame_.loop(lanes_, [&](const Index& lane) {
      for_each_vector(0, [&](Vector& vector) {
        for (const Reducer& reducer : reducers) {
          put(reducer, lane, vector, reducer.start(vector.row.width()));
        }
      });
      const Size steps = ceil_div(length_, lanes_);
      for_each_tile(frame_, steps, kTermsPerVisit, [&](const Index& first, const Size& count) {
        const Index next = first + kTermsPerVisit;
        const Size padded_steps = round_up(max(steps, 1), kTermsPerVisit);
        for_each_vector(stage, [&](Vector& vector) {
          const Accumulators own(reducers, vector.row.width());
          for (size_t i = 0; i < reducers.size(); ++i) own.set(i, get(reducers[i], lane, vector));
          for_each_step(count, [&](const Index& i) {
            Elements at = element(vector, (first + i) * lanes_ + lane);
            own.take(at);
            prefetch_terms(stage, vector,
                           (next % padded_steps + i) * lanes_ + lane + next / padded_steps);
          });
          for (size_t i = 0; i < reducers.size(); ++i) put(reducers[i], lane, vector, own[i]);
        });
      });
    });
  }

  void fold(int stage) {
    if (lanes_ == 1) return;
    for_each_vector(0, [&](Vector& vector) {
      for (const Reducer& reducer : stages_.reducers(stage)) {
        std::vector<State> states(lanes_);
        for (int lane = 0; lane < lanes_; ++lane) states[lane] = get(reducer, lane, vector);
        put(reducer, 0, vector, reducer.fold(states, reducer.terms_of(vector.row)));
      }
    });
  }

  Frame& frame_;
  const Stages stages_;
  const Tiling vectors_;
  const Index block_;
  const Size length_;
  const int lanes_;
  std::map<ExprId, Pointer> states_;
  Index first_row_;
};

/// Whether a vector can be full of bytes, as in the pooling of a quantised image.
bool has_only_adjacent_bytes(const Kernel& kernel) {
  return runs_of(kernel, kRow).inner == straight_run(kernel, kRow) &&
         std::ranges::all_of(kernel.exprs, [&](const Expr& expr) {
           return size_of(expr.dtype) == 1 &&
                  (expr.kind != Expr::Kind::Load || stride_along(kernel, expr, kRow) <= 1);
         });
}

}  // namespace

Schedule schedule_column_reduction(const Kernel& kernel, const Size& length,
                                   const CpuMachine& machine) {
  constexpr int64_t kSpanBytes = 2048;
  const Runs runs = runs_of(kernel, kRow);
  const int bytes = has_only_adjacent_bytes(kernel) ? 1 : std::max(4, widest_access(kernel, kRow));
  const int width = machine.vector_bytes / bytes;
  const auto vectors = Tiling::with_blocks_of(runs.inner, width, kSpanBytes / bytes / width);
  const Size block_size = min(round_up(runs.inner, width), vectors.block_size());
  const Size block_cost = max(block_size * length, 1) * cost_per_element(kernel);
  const auto rows = Tiling::with_blocks_of(runs.outer, 1, kTaskCost / block_cost);
  const auto emit = [=](Frame& frame) {
    ColumnReduction reduction(frame, length, vectors, frame.task() % vectors.blocks);
    rows.for_each(
        frame, frame.task() / vectors.blocks,
        [&](const Index& run, const Index&, const Size&) { reduction.emit(run * runs.inner); });
  };
  return {"columns", {{rows.blocks * vectors.blocks, emit}}};
}

}  // namespace detc::cpu
