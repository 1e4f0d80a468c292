#pragma once

#include <set>

#include "frontend/ir/graph.h"

namespace detc {

/// The columns in one panel of a packed weight: a cache line of `f32`.
inline constexpr int64_t kPanelWidth = 16;

/// Stores the constant operands of dots in the order in which kernels read them, one order for
/// all targets. The packed constant keeps its dtype, and views lead back to the operand.
///
///   before:  y = dot(x, transpose(w[N, K]))
///   after:   y = dot(x, reshape(transpose(packed[N / 16, K, 16])))
///
/// A product with one column is transposed first, since kernels vectorise along the columns, and
/// so is one with a quantised weight on the left. Each leaf of such a weight is packed, its codes
/// in the bits that they need. A weight that is repeated along a ranged batch is packed once, and
/// one that is cut to a ranged size is packed whole.
Graph prepack_weights(const Graph& graph);

/// Makes the variants and stages of a graph pack each weight in the same way. A left operand that
/// any of them multiplies by one column becomes a right operand in all.
///
///   before:  y = dot(w, x)
///   after:   y = transpose(dot(transpose(x), transpose(w)))
class WeightSides {
 public:
  explicit WeightSides(const std::vector<const Graph*>& graphs);
  Graph operator()(const Graph& graph) const;

 private:
  /// The names of the constants.
  std::set<std::vector<std::string>> moved_;
};

}  // namespace detc
