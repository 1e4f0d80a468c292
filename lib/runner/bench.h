#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runner/device.h"

namespace detc::runner {

/// Of one run, over all samples. A sample is the mean of enough back-to-back runs to hide the
/// clock.
struct RunTimes {
  double median_ms = 0;
  double min_ms = 0;
  double p90_ms = 0;
  int64_t runs = 0;
};

/// All launches of one kernel in one run, over all turns of its loops.
struct KernelTime {
  std::string kernel;
  double ms = 0;  ///< The sum of the launches' medians.
  /// Nothing if data decides in each turn of a loop how many there are.
  std::optional<int64_t> launches = 0;
  int64_t flops = 0;  ///< 0 unless the work of every launch is known.
  std::vector<std::string> nodes;
};

struct BenchOptions {
  InputOptions inputs;
  runtime::ContextOptions device;
  /// About how long to take samples for, after warming up. At least three are taken.
  double seconds = 1;
  bool per_kernel = false;
};

struct BenchResult {
  runtime::Placement placement;
  DimValues dims;
  RunTimes times;
  /// With `per_kernel`. The slowest first.
  std::optional<std::vector<KernelTime>> kernels;
};

/// `detc bench`.
BenchResult bench(const BundleOrFolder& bundle, const BenchOptions& options, MessageSink& sink);

}  // namespace detc::runner
