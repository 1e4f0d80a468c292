#pragma once

#include "bundle/manifest.h"

namespace detc {

/// Gives each arena buffer of `plan` an offset, and sets `arena_bytes` and `arena_lower_bound`.
/// Two buffers share bytes only if the plan's streams, waits and steps put every use of one before
/// the first use of the other, so it adds no wait. A buffer's first use must be ordered before its
/// others.
void plan_memory(Plan& plan);

}  // namespace detc
