#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Turns ArgMin and ArgMax into reductions, so that they fuse and are scheduled as those are.
/// Kernels depend on it.
///
///   before:  y = argmin(x[1000])
///   after:   y = reduce_min(rank(x) << 10 | iota) & 1023
///
/// Where a rank and an index do not fit in one integer, a first reduction finds the extreme, and a
/// second the lowest index that has it.
Graph expand_arg_extremes(const Graph& graph);

}  // namespace detc
