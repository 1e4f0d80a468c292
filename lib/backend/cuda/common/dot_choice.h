#pragma once

#include <functional>
#include <vector>

#include "backend/emit/schedule.h"

// How a dot's tiling is chosen. With ranges no one tiling suits all sizes, so the cost model is
// asked about a sample of them, and the range is cut into a few classes that each get the best.
namespace detc::cuda {

/// One way to run a dot, which is correct at all sizes.
struct DotCandidate {
  /// The time at these extents, in any unit. Infinite where it must not be chosen.
  std::function<double(const Dims&)> cost;
  Size workspace_bytes;
  /// It leaves the workspace to be set.
  std::function<Schedule()> schedule;
};

/// Sizes that runs of a dot can have, with each range in steps of one ratio. No extent is 0 there.
std::vector<DimValues> sample_sizes(const Shape& extents);

struct DotChoice {
  std::vector<DotCandidate> candidates;
  /// What a launch costs besides.
  double launch_cost;
};

/// The candidates that cost least, for the runs with at least `fewest_rows` rows. Among equals the
/// first is taken. `list` is also asked about the kernel with its ranged strides aligned to
/// `width`.
Schedule choose_dot_schedule(const Kernel& kernel, int width, int64_t fewest_rows,
                             const std::function<DotChoice(const Kernel&)>& list);

}  // namespace detc::cuda
