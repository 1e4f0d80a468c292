#pragma once

#include "bundle/manifest.h"
#include "target/target.h"

namespace detc {

/// What the stream scheduler weighs. Only speed depends on it.
struct LaunchCost {
  double microseconds = 0;
  /// It gains by running beside other launches, and is worth the waits.
  bool earns_stream = false;
};

/// A `candidate` (see `is_stream_candidate`) earns a stream unless it fills the device alone. On a
/// CPU, where a wait costs nothing, so does any launch that is long enough to hand to another
/// thread. Where its tasks depend on sizes, it is weighed in the middle of those at which it runs.
LaunchCost estimate_cost(const Plan& plan, const Launch& launch, bool candidate,
                         const Target& target, const DimRanges& ranges = {});

}  // namespace detc
