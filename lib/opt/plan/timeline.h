#pragma once

#include <vector>

#include "bundle/manifest.h"

namespace detc {

/// The launches of a plan with steps as one list, in which buffers live as long as they do in any
/// run. Launches that do nothing are added where all streams join, and use the buffers that a
/// Measure reads there, or that must last through all turns of a loop.
std::vector<Launch> timeline_of(const Plan& plan);

}  // namespace detc
