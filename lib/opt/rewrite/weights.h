#pragma once

#include <map>
#include <optional>

#include "frontend/ir/builder.h"

// A weight is a constant under a few views that rearrange it, and maybe one widening. None of them
// depends on a size that is chosen at run time.
namespace detc {

/// `v` without its widening, if it is a weight. It may add nodes to v's builder.
std::optional<Value> narrow_weight(Value v);

/// Gives the elements of values that depend on constants alone, all of one builder. Large ones are
/// deferred.
class Contents {
 public:
  Tensor operator()(Value v);

 private:
  /// What slices are cut from, so that a stack of weights is never rearranged for each.
  std::map<NodeId, Tensor> sliced_;
};

}  // namespace detc
