#include <algorithm>
#include <bit>
#include <list>

#include "backend/cuda/common/staging.h"
#include "backend/cuda/common/vectors.h"
#include "backend/cuda/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/emit/speculation.h"
#include "backend/heroes/reduction.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

constexpr int kThreads = 128;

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
  /// Whether some parts may have no terms. Their warps then skip the passes, which are loops.
  bool has_spare_parts;

  int threads() const { return int(round_up(team * parts * rows_per_block, kWarp)); }
  int rows() const { return rows_per_block * repeats; }
};

/// A block's rows are `first` and those after it, in a sheet of `size` rows.
struct BlockRows {
  Index sheet, first;
  Size size;
  /// Null unless the rows pass through shared memory.
  const StagedTile* tile;
};

RowLayout choose_layout(const Kernel& kernel, int64_t rows, const Size& length,
                        const GpuMachine& machine) {
  // Between passes a thread keeps its terms in registers.
  constexpr int kMaxKeptTerms = 32;
  const int lanes = lanes_in_use(kernel, length);
  const int parts = int(ceil_div(length.high(), kLaneBlock));
  const int steps = int(ceil_div(std::min(length.high(), kLaneBlock), lanes));
  int width = std::min({lanes, 4, kAccessBytes / widest_access(kernel, kTerm)});
  while (width > 1 && (parts > 1 || !divides(width, straight_run(kernel, kTerm)) ||
                       steps * width > kMaxKeptTerms ||
                       rows * lanes / width < 2 * machine.multiprocessors * kThreads)) {
    width /= 2;
  }
  const int team = lanes / width;
  const int threads = rows * team < machine.multiprocessors * kThreads ? kWarp : kThreads;
  const bool starved = steps * width * widest_access(kernel, kTerm) < kAccessBytes &&
                       rows * team >= 64 * machine.multiprocessors * kThreads;
  return {.width = width,
          .team = team,
          .parts = parts,
          .rows_per_block = parts > 1 ? 1 : threads / team,
          .steps = steps,
          .repeats = starved ? 4 : 1,
          .has_spare_parts = parts > 1 && length.low() <= (parts - 1) * kLaneBlock};
}

/// A lane takes every 32nd term, so its own loads would be narrow for a narrow dtype, and a warp's
/// would share their sectors in rows that do not start one.
bool wants_staging(const Kernel& kernel, const Tiles& tiles) {
  return std::ranges::any_of(tiles.loads(), [&](const Tiles::StagedLoad& load) {
    const int size = size_of(kernel[load.expr].dtype);
    const Index start = load.start + Index::variable(1, tiles.lines()) * load.stride;
    return maybe(load.stride > 0) && (size < 4 || start % (kSectorBytes / size) != 0);
  });
}

/// Every pass over the row is unrolled, so what several passes need stays in registers. The second
/// run of a speculating block loops instead, so that it needs fewer of them than the first. So does
/// a layout with spare parts.
class RowReduction {
 public:
  RowReduction(Frame& frame, const RowLayout& layout, const BlockRows& rows, int repeat)
      : frame_(frame),
        layout_(layout),
        rows_(rows),
        stages_(frame.kernel()),
        thread_(frame.variable(thread_number(), layout.threads())),
        part_(thread_ / layout.team % layout.parts),
        line_(repeat * layout.rows_per_block + thread_ / (layout.team * layout.parts)),
        // Threads past the last row still take part in shuffles.
        row_number_(rows.sheet * rows.size + frame.clamp(rows.first + line_, rows.size)),
        row_(frame, {row_number_}) {
    if (layout.has_spare_parts || usual_case(frame.kernel())) return;
    terms_.reserve(layout.steps);
    for (int step = 0; step < layout.steps; ++step) terms_.push_back(term_at(step));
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
        const Accumulators lanes({reducer}, layout_.width);
        for_each_term([&](Elements& at) { lanes.take(at); });
        State state = lanes[0];
        const Tally tally = reducer.terms_of(row_, part_);
        state = reducer.fold_lanes(fold_threads(reducer, state, tally, layout_.team), tally);
        if (layout_.parts > 1) state = fold_parts(reducer, state);
        reducer.finish(
            stage + 1 < stages_.count() || stages_.stores_terms() ? share(reducer, state) : state,
            row_);
      }
    }
    stages_.hoist(stages_.count(), row_);
    frame_.only_if({rows_.first + line_, rows_.size}, [&] {
      if (rows_.tile != nullptr) return store_in_tile();
      for_each_term([&](Elements& at) { stages_.store_terms(at); });
      frame_.only_if(equals(thread_ % (layout_.team * layout_.parts), 0),
                     [&] { stages_.store_row(row_); });
    });
  }

 private:
  Elements term_at(const Index& step) {
    const Index first =
        part_ * kLaneBlock + thread_ % layout_.team * layout_.width + lanes(layout_.width);
    Elements at(frame_, {row_number_, first + step * kLanes}, &row_);
    if (rows_.tile != nullptr) rows_.tile->provide(at, place_of(at));
    return at;
  }

  void for_each_term(const std::function<void(Elements&)>& visit) {
    for (Elements& at : terms_) visit(at);
    if (!terms_.empty()) return;
    // A few steps at a time keep as many loads in flight.
    const int at_once = layout_.has_spare_parts && !usual_case(frame_.kernel()) ? 4 : 1;
    const int64_t span = at_once * kLanes, most = layout_.steps / at_once;
    const Index left = Index(frame_.kernel().extents[kTerm]) - part_ * kLaneBlock;
    const Reg turns = frame_.value(left + (span - 1), DType::I32) / span;
    frame_.loop(frame_.value(0), minimum(turns, constant(DType::I32, most)), most,
                [&](const Index& turn) {
                  for (int i = 0; i < at_once; ++i) {
                    Elements at = term_at(turn * at_once + i);
                    visit(at);
                  }
                });
  }

  /// Past the row's end, it is that of the row's last terms.
  StagedTile::Place place_of(const Elements& at) const {
    const int width = layout_.width;
    const Index vector = at.position()[kTerm] / width;
    const Size vectors = max(frame_.kernel().extents[kTerm] / width, 1);
    return {line_, 0, frame_.clamp(vector, vectors) * width + lanes(width)};
  }

  void store_in_tile() {
    const Kernel& kernel = frame_.kernel();
    for (int number = 0; number < std::ssize(kernel.stores); ++number) {
      if (!kernel.stores[number].varies_with(kTerm)) {
        frame_.only_if(equals(thread_ % (layout_.team * layout_.parts), 0),
                       [&] { rows_.tile->store(row_, number, {line_}); });
        continue;
      }
      for_each_term([&](Elements& at) {
        at[kernel.stores[number].value];
        frame_.only_if({at.position()[kTerm], kernel.extents[kTerm]},
                       [&] { rows_.tile->store(at, number, place_of(at)); });
      });
    }
  }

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
    frame_.only_if(equals(thread_ % kWarp, 0),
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
  const BlockRows rows_;
  const Stages stages_;
  const Index thread_, part_, line_, row_number_;
  Elements row_;
  /// Empty if the passes are loops.
  std::vector<Elements> terms_;
};

void reduce_rows(Frame& frame, const RowLayout& layout, const BlockRows& rows) {
  std::list<RowReduction> all;
  for (int i = 0; i < layout.repeats; ++i) {
    all.emplace_back(frame, layout, rows, i);
    if (layout.repeats > 1) all.back().start_loads();
  }
  for (RowReduction& row : all) row.emit();
}

std::optional<Schedule> schedule_staged_rows(const Kernel& kernel, RowLayout layout, int64_t rows,
                                             const GpuMachine& machine) {
  constexpr int64_t kWantedBytes = 4 * 1024, kMostBytes = 72 * 1024;
  constexpr int kMostRepeats = 8;
  if (layout.has_spare_parts || rows * kernel.extents[kTerm].high() < kFewestStagedElements)
    return std::nullopt;
  const Tiles tiles(kernel, 1);
  if (!wants_staging(kernel, tiles) || tiles.lines().high() < layout.rows() ||
      tiles.bytes(layout.rows()) > kMostBytes) {
    return std::nullopt;
  }
  while (tiles.bytes(layout.rows()) < kWantedBytes && layout.repeats < kMostRepeats &&
         2 * layout.rows() <= std::min(tiles.lines().high(), rows / machine.multiprocessors)) {
    layout.repeats *= 2;
  }
  const Shape blocks = {tiles.sheets(), ceil_div(tiles.lines(), layout.rows())};
  const auto emit = [=](Frame& frame) {
    const int threads = layout.threads();
    const Position block = unflatten(frame.task(), blocks);
    const Index first = block[1] * layout.rows();
    const StagedTile tile(frame, tiles,
                          {frame.variable(thread_number(), threads), threads, threads}, block[0],
                          first, layout.rows());
    reduce_rows(frame, layout, {block[0], first, tiles.lines(), &tile});
    tile.flush();
  };
  return Schedule{"staged_rows", {{product(blocks), emit, layout.threads()}}};
}

/// With a layout that is made for `usual_rows`.
Schedule schedule_rows(const Kernel& kernel, int64_t usual_rows, const Size& length,
                       const GpuMachine& machine) {
  const RowLayout layout = choose_layout(kernel, usual_rows, length, machine);
  // A tile has room for the longest rows, which would be wasted on the shorter.
  if (length == kernel.extents[kTerm]) {
    std::optional<Schedule> staged = schedule_staged_rows(kernel, layout, usual_rows, machine);
    if (staged) return *std::move(staged);
  }
  const Size rows = kernel.extents[kRow];
  const auto emit = [=](Frame& frame) {
    reduce_rows(frame, layout, {0, frame.task() * layout.rows(), rows, nullptr});
  };
  return {"rows", {{ceil_div(rows, layout.rows()), emit, layout.threads()}}};
}

/// An unrolled pass takes as long as its longest row. So a ranged length gets up to two shorter
/// layouts, each a quarter of the next.
Dims shorter_lengths(int64_t longest) {
  if (longest > kLaneBlock) return {kLaneBlock / 8, kLaneBlock};
  const auto quarter = int64_t(std::bit_ceil(uint64_t(longest))) / 4;
  if (quarter / 4 >= kLanes / 2) return {quarter / 4, quarter};
  return quarter >= kLanes / 4 ? Dims{quarter} : Dims{};
}

}  // namespace

Schedule schedule_row_reduction(const Kernel& kernel, const GpuMachine& machine) {
  const Size &rows = kernel.extents[kRow], &length = kernel.extents[kTerm];
  const auto for_many = [&] {
    return by_length(kernel, shorter_lengths(length.high()), [&](const Size& terms) {
      return schedule_rows(kernel, rows.high(), terms, machine);
    });
  };
  if (!length.is_fixed() || length.high() > kLaneBlock) return for_many();
  // Rows that cannot fill the device are spread over as many threads and blocks as can be.
  return by_size(
      rows * lanes_in_use(kernel, length) < machine.multiprocessors * kThreads,
      [&] { return schedule_rows(kernel, std::max<int64_t>(rows.low(), 1), length, machine); },
      for_many);
}

}  // namespace detc::cuda
