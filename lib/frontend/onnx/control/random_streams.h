#pragma once

#include "frontend/onnx/draft/draft.h"

namespace detc::onnx {

/// Gives each draw of a model the next subsequence of its seed, as if its loops were unrolled.
class RandomStreams {
 public:
  /// The number of draws so far is the sum of both.
  struct Position {
    /// A formula of ranges and turns. Those of a branch on data count even if it is not taken.
    Size planned;
    /// An `i64` scalar, for the draws that only a run can count.
    std::optional<Term> counted;

    bool counts_as(const Position& other) const {
      return counted.has_value() == other.counted.has_value() &&
             (!counted || counted->id() == other.counted->id());
    }
  };

  /// The input `seed_name` is added by the first draw, unless there is a seed by then.
  RandomStreams(Draft& draft, std::string seed_name)
      : draft_(draft), seed_name_(std::move(seed_name)) {}

  void set_seed(Term seed) { seed_ = seed; }
  /// `op` is one of the format's random ops.
  Term draw(std::string_view op, const Shape& shape);

  const Position& position() const { return position_; }
  void move_to(Position position) { position_ = std::move(position); }
  /// `counted`, or 0.
  Term counted_at(const Position& position) const;

 private:
  Draft& draft_;
  std::string seed_name_;
  std::optional<Term> seed_;
  Position position_;
};

}  // namespace detc::onnx
