#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// The longest row that one kernel reduces. Other reductions stop at a block or a run.
inline constexpr int64_t kMaxRowLength = 16 * kLaneBlock;
/// The deepest dot that one kernel computes: a chain of runs.
inline constexpr int64_t kMaxDotDepth = kChainRun * kChainRun;

/// Cuts long reductions and dots where their order of addition cuts them anyway, so that the parts
/// run in parallel, and replaces those of no terms by their identity. Kernels depend on it.
/// A ranged length is cut if its bound is long. Joining one part, or none, changes no bit.
///
///   before:  y = sum(x[50000])
///   after:   y = sum(sum(reshape(pad(x, 0), [49, 1024]), axis 1))
Graph split_reductions(const Graph& graph);

}  // namespace detc
