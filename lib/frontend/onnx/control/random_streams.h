#pragma once

#include "frontend/onnx/draft/draft.h"

namespace detc::onnx {

/// Gives each draw of a model the next subsequence of its seed.
class RandomStreams {
 public:
  /// The input `seed_name` is added by the first draw, unless there is a seed by then.
  RandomStreams(Draft& draft, std::string seed_name)
      : draft_(draft), seed_name_(std::move(seed_name)) {}

  void set_seed(Term seed) { seed_ = seed; }
  /// `op` is one of the format's random ops.
  Term draw(std::string_view op, const Shape& shape);

 private:
  Draft& draft_;
  std::string seed_name_;
  std::optional<Term> seed_;
  int64_t drawn_ = 0;
};

}  // namespace detc::onnx
