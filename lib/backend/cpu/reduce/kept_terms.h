#pragma once

#include "backend/heroes/reduction.h"

namespace detc::cpu {

/// The values that are cheaper to keep in scratch memory from one pass over a row than to compute
/// again in a later one.
class KeptTerms {
 public:
  /// With room for `terms` of each.
  KeptTerms(Frame& frame, const Stages& stages, int64_t terms);

  /// Gives `at` the values that earlier passes kept at `place`, and keeps those of this pass there.
  void exchange(int pass, Elements& at, const Index& place) const;

 private:
  struct Kept {
    ExprId id;
    int pass;
    Pointer values;
  };

  std::vector<Kept> kept_;
};

}  // namespace detc::cpu
