#include <algorithm>

#include "backend/cuda/common/staging.h"
#include "backend/cuda/common/vectors.h"
#include "backend/cuda/reduce/reduce.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/reduction.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

constexpr int kThreads = 256;
/// Loads that a thread has in flight, and the most lanes that it holds.
constexpr int kBatchedTerms = 8;

/// Neighbouring threads take neighbouring rows, which are columns in memory. The lanes of a row
/// are dealt among a team of threads.
struct ColumnLayout {
  int width;
  int team;
  /// The threads that lie between two members of a team.
  int run = kThreads / team;

  bool operator==(const ColumnLayout&) const = default;
  int threads() const { return std::max(1, kThreads / (team * run)) * team * run; }
  int across() const { return threads() / team; }
};

ColumnLayout choose_layout(const Kernel& kernel, int64_t rows, const GpuMachine& machine) {
  // Neighbouring threads then read neighbouring elements, of several terms.
  if (const int64_t columns = narrow_columns(kernel)) {
    return {.width = 1, .team = kLanes, .run = int(columns)};
  }
  const int lanes = lanes_in_use(kernel, kernel.extents[kTerm]);
  const int size = widest_access(kernel, kRow);
  int width = std::min(8, kAccessBytes / size);
  // However few the threads, those that lie side by side must fill a sector.
  const auto is_too_wide = [&] {
    return rows / width * lanes < machine.busy_threads() &&
           kThreads / lanes * width * size > kSectorBytes;
  };
  while (width > 1 && (!divides(width, straight_run(kernel, kRow)) || is_too_wide() ||
                       contiguity(kernel, Stages(kernel).roots(0), kRow) <= 0)) {
    width /= 2;
  }
  int team = std::max(1, lanes / (width > 4 ? kBatchedTerms / 2 : kBatchedTerms));
  while (team < lanes && rows / width * team < machine.busy_threads()) team *= 2;
  return {width, team};
}

class ColumnReduction {
 public:
  ColumnReduction(Frame& frame, const ColumnLayout& layout)
      : frame_(frame),
        layout_(layout),
        stages_(frame.kernel()),
        length_(frame.kernel().extents[kTerm]),
        lanes_(lanes_in_use(frame.kernel(), length_)),
        vectors_(frame.kernel().extents[kRow] / layout.width),
        thread_(frame.variable(thread_number(), layout.threads())),
        member_(thread_ / layout.run % layout.team),
        wanted_(frame.task() * layout.across() + thread_ / (layout.run * layout.team) * layout.run +
                thread_ % layout.run),
        // Threads past the last row still take part in barriers.
        rows_(frame.clamp(wanted_, vectors_) * layout.width + lanes(layout.width)),
        row_(frame, {rows_}) {}

  void emit() {
    for (int stage = 0; stage < stages_.count(); ++stage) {
      stages_.hoist(stage, row_);
      reduce(stage);
    }
    stages_.hoist(stages_.count(), row_);
    frame_.only_if({wanted_, vectors_}, [&] {
      frame_.only_if(equals(member_, 0), [&] { stages_.store_row(row_); });
      if (!stages_.stores_terms()) return;
      for_each_term([&](Elements& at, int64_t) { stages_.store_terms(at); });
    });
  }

 private:
  /// Visits this thread's terms in order, each with the number of its lane among the thread's.
  void for_each_term(const std::function<void(Elements&, int64_t)>& visit) {
    const auto visit_batch = [&](const Index& batch, int64_t size) {
      for (int64_t i = 0; i < size; ++i) {
        Elements at(frame_, {rows_, (batch * kBatchedTerms + i) * layout_.team + member_}, &row_);
        visit(at, i % (lanes_ / layout_.team));
      }
    };
    // Only the last batch needs masks.
    const Size whole = length_ / (kBatchedTerms * layout_.team);
    frame_.loop(whole, [&](const Index& batch) { visit_batch(batch, kBatchedTerms); });
    const Size rest = length_ - whole * kBatchedTerms * layout_.team;
    frame_.if_sizes(rest > 0, [&] { visit_batch(whole, ceil_div(rest.high(), layout_.team)); });
  }

  void reduce(int stage) {
    const std::vector<Reducer> reducers = stages_.reducers(stage);
    std::vector<Accumulators> own;
    own.reserve(lanes_ / layout_.team);
    for (int i = 0; i < lanes_ / layout_.team; ++i) own.emplace_back(reducers, layout_.width);
    for_each_term([&](Elements& at, int64_t lane) { own[lane].take(at); });
    for (size_t i = 0; i < reducers.size(); ++i) {
      const Reducer& reducer = reducers[i];
      std::vector<State> states;
      states.reserve(own.size());
      for (const Accumulators& lane : own) states.push_back(lane[i]);
      const State state = reducer.fold(states, reducer.terms_of(row_), member_, layout_.team);
      reducer.finish(fold_team(reducer, state), row_);
    }
  }

  State fold_team(const Reducer& reducer, const State& state) {
    if (layout_.team == 1) return state;
    const int width = layout_.width;
    const int64_t stride = int64_t{layout_.threads()} * width;
    if (partials_.value() == nullptr) {
      partials_ = frame_.allocate(DType::U8, stages_.largest_state_bytes() * stride);
    } else {
      block_barrier();
    }
    const Pointer partials = partials_.as(state[0].dtype());
    store_state(frame_.address(partials, thread_ * width), stride, state);
    block_barrier();
    const Accumulators result({reducer}, width);
    frame_.only_if({member_, stages_.is_one_pass() ? 1 : layout_.team}, [&] {
      const int team_threads = layout_.run * layout_.team;
      const Index first = thread_ / team_threads * team_threads + thread_ % layout_.run;
      std::vector<State> states(layout_.team);
      for (int member = 0; member < layout_.team; ++member) {
        const Index thread = first + member * layout_.run;
        states[member] = load_state(frame_.address(partials, thread * width), stride, state);
      }
      result.set(0, reducer.fold(states, reducer.terms_of(row_)));
    });
    return result[0];
  }

  Frame& frame_;
  const ColumnLayout layout_;
  const Stages stages_;
  const Size length_;
  const int lanes_;
  const Size vectors_;
  const Index thread_, member_, wanted_, rows_;
  Elements row_;
  Pointer partials_;
};

/// One thread reduces a whole row of the tile.
void reduce_staged_row(Frame& frame, const StagedTile& tile, const Index& number,
                       StagedTile::Place place) {
  const Kernel& kernel = frame.kernel();
  const Stages stages(kernel);
  Elements row(frame, {number}, &tile.corner());
  std::vector<Elements> terms;
  for (int64_t term = 0; term < kernel.extents[kTerm].fixed(); ++term) {
    place.term = term;
    tile.provide(terms.emplace_back(frame, Position{number, term}, &row), place);
  }
  for (int stage = 0; stage < stages.count(); ++stage) {
    stages.hoist(stage, row);
    for (const Reducer& reducer : stages.reducers(stage)) {
      std::vector<State> states(lanes_in_use(kernel, kernel.extents[kTerm]), reducer.start());
      for (size_t term = 0; term < terms.size(); ++term) {
        State& lane = states[term % states.size()];
        lane = reducer.take(lane, terms[term]);
      }
      reducer.finish(reducer.fold(states, reducer.terms_of(row)), row);
    }
  }
  stages.hoist(stages.count(), row);
  for (int store = 0; store < std::ssize(kernel.stores); ++store) {
    if (!kernel.stores[store].varies_with(kTerm)) {
      tile.store(row, store, place);
      continue;
    }
    for (Elements& at : terms)
      tile.store(at, store, {place.line, place.across, at.position()[kTerm]});
  }
}

/// For short rows that start a few elements apart, such as a pooling's windows. `line_size` of
/// them make a line.
std::optional<Schedule> schedule_staged_windows(const Kernel& kernel, const Size& line_size) {
  constexpr int64_t kMostTerms = 64, kMostBytes = 32 * 1024;
  const Size& length = kernel.extents[kTerm];
  if (!length.is_fixed() || length.high() > kMostTerms || !line_size.is_fixed() ||
      line_size.high() > kThreads) {
    return std::nullopt;
  }
  const int64_t width = line_size.fixed();
  const Tiles tiles(kernel, width);
  const auto is_strided = [&](const Tiles::StagedLoad& load) {
    return stride_along(kernel, kernel[load.expr], kRow) > 1;
  };
  const int64_t lines = tiles.lines().high();
  int64_t count = ceil_div(lines, ceil_div(lines, kThreads / width));
  while (count > 0 && tiles.bytes(count) > kMostBytes) count /= 2;
  if (count * width < kWarp || std::ranges::none_of(tiles.loads(), is_strided)) return std::nullopt;

  const int threads = int(round_up(count * width, kWarp));
  const Shape blocks = {tiles.sheets(), ceil_div(tiles.lines(), count)};
  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), threads);
    const Position block = unflatten(frame.task(), blocks);
    const Index first = block[1] * count, line = frame.clamp(thread / width, count);
    const StagedTile tile(frame, tiles, {thread, threads, threads}, block[0], first, count);
    frame.only_if({thread, count * width}, [&] {
      frame.only_if({first + line, tiles.lines()}, [&] {
        const Index down = block[0] * tiles.lines() + frame.clamp(first + line, tiles.lines());
        reduce_staged_row(frame, tile, down * width + thread % width, {line, thread % width});
      });
    });
    tile.flush();
  };
  return Schedule{"staged_windows", {{product(blocks), emit, threads}}};
}

/// For a kernel that is large enough to wait for bandwidth.
std::optional<Schedule> schedule_through_shared_memory(const Kernel& kernel) {
  for (const Size& line_size : {straight_run(kernel, kRow), Size(1)}) {
    if (std::optional<Schedule> staged = schedule_staged_windows(kernel, line_size)) return staged;
  }
  return schedule_odd_columns(kernel);
}

Schedule schedule_columns(const Kernel& kernel, const ColumnLayout& layout) {
  const auto emit = [=](Frame& frame) { ColumnReduction(frame, layout).emit(); };
  const Size blocks = ceil_div(kernel.extents[kRow] / layout.width, layout.across());
  return {"columns", {{blocks, emit, layout.threads()}}};
}

}  // namespace

Schedule schedule_column_reduction(const Kernel& kernel, const GpuMachine& machine) {
  const Size &rows = kernel.extents[kRow], elements = product(kernel.extents);
  const int64_t few_rows =
      std::clamp(kFewestStagedElements / kernel.extents[kTerm].high(), rows.low(), rows.high());
  const ColumnLayout small = choose_layout(kernel, few_rows, machine);
  const ColumnLayout large = choose_layout(kernel, rows.high(), machine);
  const Condition is_small = elements < kFewestStagedElements;
  const std::optional<Schedule> shared =
      surely(is_small) ? std::nullopt : schedule_through_shared_memory(kernel);
  if (!shared && small == large) return schedule_columns(kernel, large);
  return by_size(
      is_small, [&] { return schedule_columns(kernel, small); },
      [&] { return shared ? *shared : schedule_columns(kernel, large); });
}

}  // namespace detc::cuda
