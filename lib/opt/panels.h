#pragma once

#include <functional>

#include "frontend/ir/builder.h"

// Layouts in which a dot's operands are stored.
namespace detc {

/// `x`, such that it is stored if only dots read it. Fusion stores any arithmetic that feeds a dot,
/// and making NaNs canonical is the kind that a dot cannot see. `x` is a float.
inline Value stored_for_dot(Value x) { return canonicalize(x); }

/// A right operand, as a view of what `store` makes of its panels of `width` columns.
inline Value through_panels(Value b, int64_t width, const std::function<Value(Value)>& store) {
  const int64_t batch = b.shape()[0], depth = b.shape()[1], n = b.shape()[2];
  const int64_t padded = round_up(n, width);
  const Dims swap = {0, 2, 1, 3};
  const Value panels = reshape(pad_axis(b, 2, padded, 0), {batch, depth, padded / width, width});
  const Value packed = store(transpose(panels, swap));
  return slice_axis(reshape(transpose(packed, swap), {batch, depth, padded}), 2, 0, n);
}

}  // namespace detc
