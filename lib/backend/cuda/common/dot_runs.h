#pragma once

#include <functional>

#include "backend/emit/frame.h"

// How every GPU dot ends. Its depth is cut into runs, whose sums are added in order. In a spread
// dot each run has a block of its own, and the sums wait in the workspace for a second step.
namespace detc::cuda {

inline Size count_runs(const Shape& extents) { return ceil_div(extents[kDepth], kChainRun); }

/// The workspace of a spread dot that keeps an array of `shape` for each run.
Size spread_bytes(const Kernel& kernel, const Shape& shape);
/// Where such a dot keeps one run's sum for an element of that array.
Pointer spread_sum(Frame& frame, const Shape& shape, const Index& run, const Index& element);

/// The total of all runs, for `width` neighbours. A turn of its loop loads `batch` runs.
Reg join_runs(Frame& frame, int width, int64_t batch,
              const std::function<Pointer(const Index& run)>& sum_of);

/// Computes and stores all that follows from `total`, whose lanes go along the row from `position`.
void run_epilogue(Frame& frame, Position position, Reg total);

}  // namespace detc::cuda
