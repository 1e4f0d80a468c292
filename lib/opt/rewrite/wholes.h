#pragma once

#include <optional>
#include <unordered_map>

#include "frontend/ir/builder.h"

namespace detc {

/// Many ranged values only have more or fewer elements at other sizes, and no different ones: a
/// table cut to `seq` rows, an iota, and what is computed from those row by row. The *whole* of one
/// is that value at its upper bounds, which has a fixed shape and can be folded or packed.
class Wholes {
 public:
  /// Nothing if `v` has none. A value of fixed shape is its own. All are of one builder, to which
  /// this adds nodes.
  std::optional<Value> operator()(Value v) { return find(v, 0); }

 private:
  std::optional<Value> find(Value v, int depth);

  std::unordered_map<NodeId, std::optional<Value>> known_;
};

/// The first elements of `whole` on each axis.
inline Value part_of(Value whole, const Shape& shape) { return conform(whole, shape); }

}  // namespace detc
