#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc::interpreter {

/// Calls `visit(i, position)` for each position of `shape`, row-major, counting them in i.
template <class Visit>
void for_each_position(const Dims& shape, const Visit& visit) {
  Dims position(shape.size(), 0);
  for (int64_t i = 0, count = product(shape); i < count; ++i) {
    visit(i, position);
    for (size_t axis = shape.size(); axis > 0; --axis) {
      if (++position[axis - 1] < shape[axis - 1]) break;
      position[axis - 1] = 0;
    }
  }
}

/// Result axis i is axis perm[i] of x.
Tensor transposed(const Tensor& x, const Dims& perm);

/// For each element of a gather's result or a scatter's updates, which have this shape, its place
/// in the operand. Where a start is out of range, it is clamped or else the place is -1.
Dims indexed_places(const Indexing& indexing, const Dims& shape, const Dims& operand_shape,
                    std::span<const Tensor> starts, bool clamp);

/// The value of a node that `is_view`.
Tensor evaluate_view(const Node& node, const std::vector<Tensor>& operands);

}  // namespace detc::interpreter
