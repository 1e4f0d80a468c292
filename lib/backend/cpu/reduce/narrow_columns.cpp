#include <algorithm>

#include "backend/cpu/common/tiling.h"
#include "backend/cpu/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/reduction.h"

namespace detc::cpu {
namespace {

/// Reduces a few rows whose terms alternate in memory, as the columns of [N, 3] do. One term for
/// each lane of each row is then one contiguous span, which is cut into slices of 32.
class NarrowColumns {
 public:
  NarrowColumns(Frame& frame, int64_t columns, int slices_at_once)
      : frame_(frame),
        stages_(frame.kernel()),
        reducers_(stages_.reducers(0)),
        columns_(columns),
        slices_at_once_(slices_at_once) {
    for (const Reducer& reducer : reducers_) {
      const State start = reducer.start();
      states_.push_back(frame.allocate(start[0].dtype(), std::ssize(start) * stride()));
    }
  }

  void emit(const Index& first_row) {
    for (int64_t slice = 0; slice < columns_ && !reducers_.empty(); slice += slices_at_once_) {
      take_slices(first_row, slice, std::min(slice + slices_at_once_, columns_));
    }
    Elements rows =
        Elements(frame_, {first_row + lanes(width_for(columns_))}).limit_lanes(columns_);
    const Elements first(frame_, {first_row});
    for (size_t i = 0; i < reducers_.size(); ++i) {
      std::vector<State> states(kLanes);
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        states[lane] =
            load_state(states_[i] + lane * columns_, stride(), reducers_[i].start(rows.width()));
      }
      reducers_[i].finish(reducers_[i].fold(states, reducers_[i].terms_of(first)), rows);
    }
    stages_.hoist(stages_.count(), rows);
    stages_.store_row(rows);
  }

 private:
  struct Slice {
    Index lane;
    Elements rows;
    Accumulators own;
  };

  /// With room for the last lane's vector, which reads past its columns.
  int64_t stride() const { return (columns_ + 1) * kLanes; }

  void take_slices(const Index& first_row, int64_t first, int64_t last) {
    std::vector<Slice> slices;
    for (int64_t slice = first; slice < last; ++slice) {
      const Index place = lanes(kLanes) + slice * kLanes;
      slices.push_back({place / columns_, Elements(frame_, {first_row + place % columns_}),
                        Accumulators(reducers_, kLanes)});
      stages_.hoist(0, slices.back().rows);
    }
    for_each_tile(
        frame_, frame_.kernel().extents[kTerm], kLanes, [&](const Index& start, const Size&) {
          for (const Slice& slice : slices) {
            Elements at(frame_, {slice.rows.position()[kRow], start + slice.lane}, &slice.rows);
            slice.own.take(at);
          }
        });
    for (int64_t slice = first; slice < last; ++slice) {
      for (size_t i = 0; i < reducers_.size(); ++i) {
        store_state(states_[i] + slice * kLanes, stride(), slices[slice - first].own[i]);
      }
    }
  }

  Frame& frame_;
  const Stages stages_;
  const std::vector<Reducer> reducers_;
  const int64_t columns_;
  const int slices_at_once_;
  std::vector<Pointer> states_;
};

}  // namespace

Schedule schedule_narrow_columns(const Kernel& kernel, const CpuMachine& machine) {
  const int64_t columns = narrow_columns(kernel);
  const Size cost = columns * max(kernel.extents[kTerm], 1) * cost_per_element(kernel);
  const auto runs = Tiling::with_blocks_of(kernel.extents[kRow] / columns, 1, kTaskCost / cost);
  const int slices_at_once = machine.vector_bytes / 16;
  const auto emit = [=](Frame& frame) {
    NarrowColumns reduction(frame, columns, slices_at_once);
    runs.for_each(frame, frame.task(), [&](const Index& run, const Index&, const Size&) {
      reduction.emit(run * columns);
    });
  };
  return {"columns", {{runs.blocks, emit}}};
}

}  // namespace detc::cpu
