#pragma once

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
/// A product with one column is transposed first, since kernels vectorise along the columns.
Graph prepack_weights(const Graph& graph);

}  // namespace detc
