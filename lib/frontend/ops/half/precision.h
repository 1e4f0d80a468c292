#pragma once

#include "frontend/ir/builder.h"

namespace detc {

/// An operand of a dot, as the builder's precision wants it: an `f32` is rounded if `half` is set,
/// and anything else is returned as it is. Call it before adding views, not after.
Value dot_operand(Value x);

}  // namespace detc
