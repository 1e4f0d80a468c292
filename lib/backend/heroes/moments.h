#pragma once

#include "backend/emit/frame.h"

// The steps of a variance, as docs/numerics.md gives them. A state holds no count: that follows
// from its position, so nearly every weight is a constant, or follows from the sizes of the run.
namespace detc {

struct Moments {
  /// The sum of the squared deviations from the mean.
  Reg squares;
  Reg mean;
};

/// The elements behind one set of 32 lanes.
struct Tally {
  Frame* frame = nullptr;
  /// Each term stands for `unit` of the reduction's `total` elements, but for the last.
  Size total;
  int64_t unit = 1;
  /// Which 1024 terms the lanes hold.
  Index block;
};

/// The lane that holds `state` takes its next term, number `term` of the block, unless that is
/// padding. With a unit of 1 the term is an element, given as its mean.
Moments take_moments(const Moments& state, const Moments& next, const Tally& tally,
                     const Index& term);
/// Lane `lane`, which holds `a` and is below `half`, takes lane `lane + half`.
Moments join_moments(const Moments& a, const Moments& b, const Tally& tally, const Index& lane,
                     int half);

}  // namespace detc
