#pragma once

#include "frontend/onnx/draft/draft.h"

namespace detc::onnx {

/// The value of an integer or a `bool` of one element, if it has a formula that needs nothing and
/// is no larger than a size.
std::optional<Size> formula_of(Term scalar);
/// Likewise for each element of a short list.
std::optional<Shape> formulas_of(Term list);

/// A found dimension for a scalar that is known to lie in [0, most].
Size measured(Term scalar, int64_t most);

/// Whether `margin` is at least 0, given that each loop around the present node has a turn below
/// its count.
bool holds_in_each_turn(Draft& draft, Size margin);

/// The parts of a loop's state that count in even steps, and what they tell of its turns.
class Counters {
 public:
  /// The most turns that a condition allows.
  struct Limit {
    std::optional<Size> turns;
    /// Nothing else in the condition can end the loop.
    bool is_exact = false;
  };

  Counters(Draft& draft, RegionId loop) : draft_(draft), loop_(loop) {}

  /// What a turn adds to a part of the state, if that is a number and `first` has a formula.
  std::optional<int64_t> add(Term first, Term state, Term next);
  /// Of the `bool` that says whether another turn follows.
  Limit limit(Term goes_on, int depth = 0) const;

 private:
  std::optional<Size> value_of(Term x, int depth = 0) const;
  /// Of a loop that goes on while `margin` is not negative.
  Limit limit(const Size& margin) const;

  Draft& draft_;
  RegionId loop_;
  /// By term, as formulas of the turn.
  std::map<size_t, Size> values_;
};

}  // namespace detc::onnx
