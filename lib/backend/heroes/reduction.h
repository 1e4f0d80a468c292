#pragma once

#include <vector>

#include "backend/emit/elements.h"
#include "backend/emit/schedule.h"
#include "backend/heroes/moments.h"

// What the reduction schedules of all targets share.
namespace detc {

/// What a lane holds of one reduction: a register or two of one dtype and width. It need not look
/// like a term or a result.
using State = std::vector<Reg>;

/// Applies `change` to each register.
State map_state(State state, const std::function<Reg(Reg)>& change);
State select(Reg condition, State a, const State& b);
/// A state's registers lie `stride` elements apart.
void store_state(Pointer address, int64_t stride, const State& state);
/// Loads a state of the same form as `like`.
State load_state(Pointer address, int64_t stride, State like);

/// The arithmetic of one Reduce.
class Reducer {
 public:
  Reducer(const Kernel& kernel, ExprId id);

  ExprId id() const { return id_; }
  /// Whether two lanes that join each other end with the same state.
  bool commutes() const { return expr_->combine != Combine::Moments; }
  /// A lane's state before its first term, which changes nothing when joined with another.
  State start(int width = 1) const;
  /// The state after the term at this position, which is its lane's next or past the row's end.
  State take(const State& state, Elements& at) const;

  /// What lanes hold that took the terms of this block of the row, or the results of its blocks.
  Tally terms_of(const Elements& row, const Index& block = 0) const;
  Tally blocks_of(const Elements& row) const;
  /// Lane `lane`, which holds `a` and is below `half`, takes lane `lane + half`.
  State join(const State& a, const State& b, const Tally& tally, const Index& lane, int half) const;
  /// Folds the lanes `first`, `first + stride` and so on into the first.
  State fold(std::vector<State> states, const Tally& tally, const Index& first = 0,
             int stride = 1) const;
  /// Folds a vector's lanes until `left` are left.
  State fold_lanes(State states, const Tally& tally, int left = 1) const;
  /// Gives `row` the results that its last state holds.
  void finish(const State& state, Elements& row) const;

 private:
  Reg combine(Reg a, Reg b) const;
  /// The state of the term at this position alone, and `start` past the row's end.
  Reg term(Elements& at) const;

  const Expr* expr_;
  ExprId id_;
  /// The Mean that reads it, or -1.
  ExprId mean_ = -1;
  Order order_;
  /// Without `Features::ieee_minimum`, a minimum or a maximum is quickest on integer keys.
  bool keyed_;
};

/// The running states of a stage's reductions.
class Accumulators {
 public:
  Accumulators(std::vector<Reducer> reducers, int width);

  int width() const { return width_; }
  /// Each takes its term at this position.
  void take(Elements& at) const;
  State operator[](size_t i) const;
  void set(size_t i, const State& state) const;

 private:
  std::vector<Reducer> reducers_;
  int width_;
  std::vector<std::vector<Variable>> states_;
};

/// A Reduction kernel as passes over a row: one per stage of reductions, and one for the stores.
class Stages {
 public:
  explicit Stages(const Kernel& kernel);

  int count() const { return count_; }
  /// The reductions whose terms need only the results of earlier stages.
  std::vector<Reducer> reducers(int stage) const;
  /// The terms of a stage, or with `count()` the values that are stored per term.
  std::vector<ExprId> roots(int stage) const;
  /// Emits at `row` all that is the same along the row and is known before `stage` runs. Every
  /// schedule calls it with `count()` for each row, which confirms the guesses of speculation.
  void hoist(int stage, Elements& row) const;

  int largest_state_bytes() const;

  bool stores_terms() const { return !roots(count_).empty(); }
  /// Whether all is done once the first stage has given its results.
  bool is_one_pass() const { return count_ == 1 && !stores_terms(); }
  void store_terms(Elements& at) const;
  void store_row(Elements& row) const;

 private:
  const Kernel& kernel_;
  /// Per expression: how many stages must run before it is known.
  std::vector<int> depth_;
  int count_ = 0;
};

/// The lanes that may get any of `length` terms, rounded up to a power of two. A chain is one lane.
/// Lanes that get none at the sizes of a run change no bit.
int lanes_in_use(const Kernel& kernel, const Size& length);

/// Makes a schedule for rows of `length` terms. That is the kernel's length wherever the schedule
/// runs, and its `high()` is the most that it can be there.
using RowScheduler = std::function<Schedule(const Size& length)>;
/// Gives rows of up to each of `limits` terms a schedule of their own, if a ranged length can be on
/// both sides of it. The limits ascend.
Schedule by_length(const Kernel& kernel, const Dims& limits, const RowScheduler& schedule);

/// Whether neighbouring threads or vector lanes should take neighbouring rows, not terms.
bool reduces_columns(const Kernel& kernel);
/// How many rows alternate in memory, if they are long and too few to fill a vector. Otherwise 0.
int64_t narrow_columns(const Kernel& kernel);

}  // namespace detc
