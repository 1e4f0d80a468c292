#pragma once

#include <vector>

#include "backend/elements.h"

// What the reduction schedules of all targets share.
namespace detc {

/// The arithmetic of one Reduce. A running state need not look like a term or a result.
class Reducer {
 public:
  Reducer(const Kernel& kernel, ExprId id);

  ExprId id() const { return id_; }
  /// A lane's state before its first term, which changes nothing when joined with another.
  Reg start(int width = 1) const;
  /// The state of the term at this position alone, and `start` past the row's end.
  Reg term(Elements& at) const;
  Reg join(Reg a, Reg b) const;
  /// Lane j takes lane j + half, and so on, down to one.
  Reg fold(std::vector<Reg> states) const;
  Reg fold_lanes(Reg states) const;
  Reg finish(Reg state) const;

 private:
  ExprId id_;
  ExprId term_;
  DType dtype_;
  Combine combine_;
  Order order_;
  /// CPUs have no quick minimum with NaN and -0 in their places, but integer keys have one.
  bool keyed_;
};

/// The running states of a stage's reductions.
class Accumulators {
 public:
  Accumulators(std::vector<Reducer> reducers, int width);

  int width() const { return width_; }
  /// Each takes its term at this position.
  void take(Elements& at) const;
  /// Each takes a state, in the lanes where `mask` is true.
  void join(const std::vector<Reg>& states, Reg mask) const;
  Reg operator[](size_t i) const { return states_[i].get(); }
  std::vector<Reg> fold_lanes() const;

 private:
  std::vector<Reducer> reducers_;
  int width_;
  std::vector<Variable> states_;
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
  /// Emits at `row` all that is the same along the row and is known before `stage` runs.
  void hoist(int stage, Elements& row) const;

  bool stores_terms() const { return !roots(count_).empty(); }
  void store_terms(Elements& at) const;
  void store_row(Elements& row) const;

 private:
  const Kernel& kernel_;
  /// Per expression: how many stages must run before it is known.
  std::vector<int> depth_;
  int count_ = 0;
};

/// The lanes that get any term, rounded up to a power of two. A chain is one lane.
int lanes_in_use(const Kernel& kernel);
/// Whether neighbouring threads or vector lanes should take neighbouring rows, not terms.
bool reduces_columns(const Kernel& kernel);

}  // namespace detc
