#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Where indices are known while compiling, or follow from sizes, and count up by a constant step,
/// replaces a gather with the slice that it is, and a scatter with an elementwise op or the update
/// of a slice. A gather whose indices count blocks becomes a broadcast. Other indices with a
/// repeat, a gap or an overhang are left alone.
///
///   before:  y = take(x, [2, 4, 6]); z = scatter(x, [1, 2], u, combine=add)
///   after:   y = x[2:7:2];           z = dynamic_update_slice(x, add(x[1:3], u), 1)
Graph expand_dense_indices(const Graph& graph);

}  // namespace detc
