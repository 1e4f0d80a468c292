#pragma once

#include <optional>

#include "frontend/ir/builder.h"

namespace detc {

/// One Slice for a Slice of a Slice. Nothing if each fits at some sizes, but no sizes suit both.
std::optional<Value> merge_slices(Value outer, Value inner);

/// If `v` is a Slice of a Concat that lies within one part at all sizes, that slice of the part.
std::optional<Value> slice_of_one_part(Value v);

}  // namespace detc
