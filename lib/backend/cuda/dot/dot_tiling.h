#pragma once

#include "opt/kernel/kernel.h"
#include "target/machine.h"

namespace detc::cuda {

/// How a dot is cut up: by rule from its shape and the machine, and never changing a bit.
struct DotTiling {
  /// A block's share of the result, and the depth that it holds in shared memory at once.
  int rows, columns, depth;
  /// A thread's share.
  int thread_rows, thread_columns;
  /// With more than one, each run of the chain has a team of threads of its own.
  int teams = 1;
  int resident_blocks = 1;
  /// Whether the runs' total lives in shared memory, for want of registers.
  bool shared_totals = false;

  /// Whether each run has a block of its own, and a second launch adds up their sums.
  bool spread = false;

  /// The tiles along the batch, the rows and the columns.
  Shape grid(const Shape& extents) const {
    return {extents[kBatch], ceil_div(extents[kM], rows), ceil_div(extents[kN], columns)};
  }
  int team_size() const { return rows / thread_rows * (columns / thread_columns); }
  int threads() const { return teams * team_size(); }
};

/// Those that the kernel can take at all of its sizes. Among equals the first is to be taken.
std::vector<DotTiling> dot_tilings(const Kernel& kernel, const GpuMachine& machine);

/// Microseconds, from the busiest multiprocessor's instruction issue or its shared memory.
double estimate_time(const Dims& extents, const DotTiling& tiling, const GpuMachine& machine);
/// What a launch takes besides.
double launch_time(const GpuMachine& machine);

}  // namespace detc::cuda
