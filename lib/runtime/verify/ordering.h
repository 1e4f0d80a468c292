#pragma once

#include <cstdint>
#include <vector>

#include "bundle/manifest.h"

namespace detc {

/// Two launches that touch the same bytes, at least one writing, and that nothing orders.
struct Race {
  int64_t earlier = 0;
  int64_t later = 0;
  int64_t buffer = 0;  ///< The later launch's.
  bool earlier_writes = false;
  bool later_writes = false;
};

/// Empty exactly if streams and waits order all conflicting launches of each stage. Each access is
/// compared with the last write of its bytes, and a write also with each stream's last read since,
/// so a race that only follows from a reported one is left out. An output is taken to share the
/// buffer of its alias. The plan must have passed `check_manifest`.
std::vector<Race> find_races(const Variant& variant, const Plan& plan);

}  // namespace detc
