#pragma once

#include <string>
#include <vector>

#include "runtime/context.h"

// Timing a context whose buffers are bound.
namespace detc::cli {

/// Of one run, over all samples. A sample is the mean of enough back-to-back runs to hide the
/// clock.
struct RunTimes {
  double median_ms = 0;
  double min_ms = 0;
  double p90_ms = 0;
  int64_t runs = 0;
};

/// Warms up, then takes samples for about `seconds`, and at least three.
RunTimes time_runs(runtime::Context& context, double seconds);

/// All launches of one kernel in one run.
struct KernelTime {
  std::string kernel;
  double ms = 0;  ///< The sum of the launches' medians.
  int64_t launches = 0;
  int64_t flops = 0;
  std::vector<std::string> nodes;
};

/// The slowest first.
std::vector<KernelTime> time_kernels(runtime::Context& context, double seconds);

}  // namespace detc::cli
