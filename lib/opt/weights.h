#pragma once

#include <optional>

#include "frontend/ir/builder.h"

// A weight is a constant under a few views that rearrange it, and maybe one widening.
namespace detc {

/// `v` without its widening, if it is a weight. It may add nodes to v's builder.
std::optional<Value> narrow_weight(Value v);

/// The elements of a value that depends on constants alone.
Tensor contents(Value v);

}  // namespace detc
