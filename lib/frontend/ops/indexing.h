#pragma once

#include "frontend/ir/builder.h"

namespace detc {

/// x with its position on `axis` taken from `indices`, which are clamped. Both have one rank, and
/// one size on every other axis.
Value gather_along(Value x, Value indices, int64_t axis);

}  // namespace detc
