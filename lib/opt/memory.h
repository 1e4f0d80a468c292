#pragma once

#include "runtime/manifest.h"

namespace detc {

/// Gives each arena buffer of `plan` an offset, and sets `arena_bytes`. Memory is used again once
/// the last launch that touches it has run.
void plan_memory(Plan& plan);

}  // namespace detc
