#pragma once

#include "frontend/onnx/control/random_streams.h"
#include "frontend/onnx/control/turns.h"
#include "frontend/onnx/draft/regions.h"

namespace detc::onnx {

/// Makes a `while` or a `scan` of some turns. Only its body can tell whether it is counted, which
/// sizes change and whether it draws, so that is lowered anew until it tells nothing more.
class RealLoop {
 public:
  enum class Verdict : uint8_t {
    Made,
    Peel,    ///< The next turn changes the types of the state, and is to be unrolled.
    Unroll,  ///< A real loop would hide what is known of each turn.
  };

  /// `first_draw` is where the node's draws began. The verdict is one of those that are allowed.
  RealLoop(const Site& site, const Turns& turns, const RandomStreams::Position& first_draw,
           bool may_unroll, bool may_peel);

  /// Unless it makes the loop, also by failing, it leaves the random streams where they were.
  Verdict lower();
  /// As those of `lower_turns`.
  const Data& results() const { return results_; }
  /// Whether all the turns can be unrolled, for all that is known.
  bool could_unroll() const;
  /// What the body gives, for the sake of its types.
  Data probe();

 private:
  /// What is known of a part of the state.
  struct Part {
    /// The body gives it back.
    bool stays = false;
    /// What each turn adds to a counter.
    std::optional<int64_t> step;
    /// The axes whose sizes change.
    std::set<int64_t> axes;
    /// Those that the first turn cannot lengthen.
    std::set<int64_t> shrinking;
    /// Those that start above 0, and that no turn is known to empty.
    std::set<int64_t> nonempty;
    /// In the body, as it is carried, and as the body is given it.
    Datum inside, given;
  };

  const Datum& first(size_t part) const { return turns_.state[part]; }
  bool is_condition(size_t part) const { return part == 0 && turns_.conditional; }
  bool is_carried(size_t part) const;
  std::string name_of(size_t output) const;
  /// Of the rows that the loop itself stacks, which follow those of any unrolled turns.
  std::string name_of_stack(size_t output) const;
  bool is_invariant(const Size& size) const;

  Verdict settle();
  void lower_body();
  Datum enter(size_t part);
  /// Nothing if the state keeps its kinds, dtypes and ranks. Otherwise it says what changes.
  std::optional<std::string> change_of_kind() const;
  bool learn_sizes();
  bool learn_turns();
  bool stretches_from_one() const;
  bool is_better_unrolled() const;
  bool fails_in_some_turn() const;

  /// What a turn adds to an axis, if that is always the same.
  std::optional<Size> growth(size_t part, int64_t axis) const;
  /// The most that a turn adds in making `next` of `now`, in whichever branch. Nothing if open.
  std::optional<int64_t> most_growth(const Size& now, const Size& next, int depth = 0) const;
  std::optional<Size> inferred_bound(size_t part, int64_t axis) const;
  void bound_state();
  DraftLoop::Row row_of(size_t output, Term value) const;
  void finish();
  Term last_state(size_t part, Term result) const;
  Pile last_pile(size_t part, Term stack) const;
  void finish_draws(const RandomStreams::Position& end, Term counter);

  const Site& site_;
  Draft& draft_;
  RandomStreams& streams_;
  const Turns& turns_;
  RandomStreams::Position first_draw_, start_;
  bool may_unroll_, may_peel_;

  std::optional<Size> count_;
  /// The `bool` that lets the first turn start, while the loop may end early.
  std::optional<Term> condition_;
  std::vector<Part> parts_;
  bool knows_turns_ = false, draws_ = false;

  std::optional<DraftLoop> loop_;
  /// Of the draws, as a turn finds it.
  Term counter_;
  Data outputs_, results_;
};

}  // namespace detc::onnx
