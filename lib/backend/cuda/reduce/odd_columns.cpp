#include <algorithm>
#include <bit>

#include "backend/cuda/common/vectors.h"
#include "backend/cuda/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/reduction.h"
#include "backend/llvm/bit_sets.h"
#include "backend/llvm/ptx_intrinsics.h"

// A lane takes every 32nd term, so all of its terms start equally far into a sector. A warp thus
// takes whole lanes of the block's columns, each `rotated` in its own way. The lanes' states meet
// in shared memory, where a thread folds those of a column.
namespace detc::cuda {
namespace {

constexpr int kMostWarps = 16, kLoadsInFlight = 8;

struct Layout {
  /// The load whose accesses are aligned.
  ExprId load;
  /// Columns that are adjacent in memory, and those of a block.
  Size run;
  int across;
  int lanes;

  int warps() const { return std::min(lanes, kMostWarps); }
};

class OddColumns {
 public:
  OddColumns(Frame& frame, const Layout& layout, const Position& block)
      : frame_(frame),
        layout_(layout),
        stages_(frame.kernel()),
        reducers_(stages_.reducers(0)),
        thread_(frame.variable(thread_number(), layout.warps() * kWarp)),
        sheet_(block[0]),
        left_(block[1] * layout.across) {
    partials_.reserve(reducers_.size());
    for (const Reducer& reducer : reducers_) {
      const State like = reducer.start();
      partials_.push_back(frame.allocate(like[0].dtype(), std::ssize(like) * stride()));
    }
  }

  void emit() {
    const int shares = layout_.lanes / layout_.warps() * layout_.across / kWarp;
    const auto all_at_once = [&] {
      std::vector<Share> all(shares);
      for (int i = 0; i < shares; ++i) all[i] = share(i);
      reduce(all);
    };
    const auto those_inside = [&] {
      frame_.loop(shares, [&](const Index& number) { reduce_inside(share(number)); });
    };
    const Reg is_whole = frame_.holds({left_ + (layout_.across - 1), layout_.run});
    if (surely(layout_.run < layout_.across)) {
      those_inside();
    } else if (is_whole.defined()) {
      if_then(is_whole, all_at_once, those_inside);
    } else {
      all_at_once();
    }
    block_barrier();
    for (int first = 0; first < layout_.across; first += layout_.warps() * kWarp) {
      frame_.only_if({thread_ + first, layout_.across}, [&] {
        frame_.only_if({left_ + thread_ + first, layout_.run}, [&] { finish(thread_ + first); });
      });
    }
  }

 private:
  /// One lane of one of the block's columns.
  struct Share {
    Index lane, column;
  };

  int64_t stride() const { return int64_t{layout_.lanes} * layout_.across; }
  Index row_of(const Index& column) {
    return sheet_ * layout_.run + frame_.clamp(left_ + column, layout_.run);
  }
  Pointer partial(size_t i, const Share& share) const {
    return frame_.address(partials_[i], share.lane * layout_.across + share.column);
  }

  Share share(const Index& number) {
    const int per_lane = layout_.across / kWarp;
    const Index lane = number / per_lane * layout_.warps() + thread_ / kWarp;
    const Index start = start_of(frame_.kernel()[layout_.load].index, {row_of(0), lane});
    return {lane,
            rotated(frame_, number % per_lane * kWarp + thread_ % kWarp, start, layout_.across)};
  }

  void reduce(const std::vector<Share>& shares) {
    std::vector<Elements> rows;
    std::vector<Accumulators> states;
    rows.reserve(shares.size());
    states.reserve(shares.size());
    for (const Share& share : shares) {
      stages_.hoist(0, rows.emplace_back(frame_, Position{row_of(share.column)}));
      states.emplace_back(reducers_, 1);
    }
    const Size& length = frame_.kernel().extents[kTerm];
    const size_t per_lane = std::min<size_t>(shares.size(), layout_.across / kWarp);
    const auto take = [&](const Index& first_step, int64_t steps) {
      for (int64_t step = 0; step < steps; ++step) {
        for (size_t first = 0; first < shares.size(); first += per_lane) {
          const Index term = (first_step + step) * layout_.lanes + shares[first].lane;
          frame_.only_if({term, length}, [&] {
            for (size_t i = first; i < first + per_lane; ++i) {
              Elements at(frame_, {rows[i].position()[kRow], term}, &rows[i]);
              states[i].take(at);
            }
          });
        }
      }
    };
    const int64_t batch = ceil_div(kLoadsInFlight, std::ssize(shares));
    const Size whole = length / (batch * layout_.lanes);
    frame_.loop(whole, [&](const Index& number) { take(number * batch, batch); });
    take(whole * batch, ceil_div((length - whole * batch * layout_.lanes).high(), layout_.lanes));
    for (size_t i = 0; i < shares.size(); ++i) {
      for (size_t j = 0; j < reducers_.size(); ++j) {
        store_state(partial(j, shares[i]), stride(), states[i][j]);
      }
    }
  }

  /// A reducer needs the whole warp, so threads past the edge repeat the work of one inside it.
  void reduce_inside(const Share& share) {
    const Reg column = frame_.value(share.column, DType::I32);
    const Reg inside =
        both(frame_.holds({left_ + share.column, layout_.run}), constant(DType::Bool, true));
    const Reg voters = ballot(inside);
    if_then(voters != 0, [&] {
      const Reg other = shuffle(column, bit_width(convert(voters, DType::U64)) - 1);
      reduce({{share.lane, frame_.variable(select(inside, column, other), layout_.across)}});
    });
  }

  void finish(const Index& column) {
    Elements row(frame_, {row_of(column)});
    stages_.hoist(0, row);
    for (size_t i = 0; i < reducers_.size(); ++i) {
      const Reducer& reducer = reducers_[i];
      std::vector<State> states(layout_.lanes);
      for (int lane = 0; lane < layout_.lanes; ++lane) {
        states[lane] = load_state(partial(i, {lane, column}), stride(), reducer.start());
      }
      reducer.finish(reducer.fold(states, reducer.terms_of(row)), row);
    }
    stages_.hoist(1, row);
    stages_.store_row(row);
  }

  Frame& frame_;
  const Layout layout_;
  const Stages stages_;
  const std::vector<Reducer> reducers_;
  const Index thread_, sheet_, left_;
  std::vector<Pointer> partials_;
};

std::optional<Layout> choose_layout(const Kernel& kernel) {
  // Blocks side by side share a sector in each row, which is little of a line this long.
  constexpr int64_t kLineBytes = 512, kMostColumns = 256, kMostBytes = 64 * 1024;
  const Stages stages(kernel);
  const Size run = straight_run(kernel, kRow);
  const int lanes = lanes_in_use(kernel, kernel.extents[kTerm]);
  // A chain has one lane, whose terms start anywhere.
  if (!stages.is_one_pass() || lanes == 1 || maybe(run <= kWarp)) return std::nullopt;
  const int64_t column_bytes = std::ranges::count(kernel.exprs, Expr::Kind::Reduce, &Expr::kind) *
                               stages.largest_state_bytes() * lanes;
  for (const ExprId id : needed_by(kernel, stages.roots(0))) {
    const Expr& load = kernel[id];
    if (load.kind != Expr::Kind::Load || stride_along(kernel, load, kRow) != 1) continue;
    const int size = size_of(load.dtype);
    const Index pitch = start_of(load.index, {0, 1}) - start_of(load.index, {0, 0});
    if (!pitch.is_constant() || maybe(max(pitch.constant(), -pitch.constant()) < run) ||
        divides(kSectorBytes, pitch.constant() * size)) {
      continue;
    }
    int64_t across =
        std::min({kLineBytes / size, kMostColumns, int64_t(std::bit_ceil(uint64_t(run.high())))});
    while (across * column_bytes > kMostBytes) across /= 2;
    if (across > kWarp) return Layout{id, run, int(across), lanes};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Schedule> schedule_odd_columns(const Kernel& kernel) {
  const std::optional<Layout> chosen = choose_layout(kernel);
  if (!chosen) return std::nullopt;
  const Layout& layout = *chosen;
  const Shape blocks = {kernel.extents[kRow] / layout.run, ceil_div(layout.run, layout.across)};
  const auto emit = [=](Frame& frame) {
    OddColumns(frame, layout, unflatten(frame.task(), blocks)).emit();
  };
  return Schedule{"odd_columns", {{product(blocks), emit, layout.warps() * kWarp}}};
}

}  // namespace detc::cuda
