#pragma once

#include <optional>

#include "frontend/ir/builder.h"

namespace detc {

/// An integer value as `convert(codes) - zero`.
struct Centred {
  /// Of the value's shape: `u8` or `i8`, or else a view of a constant of the value's dtype.
  Value codes;
  /// Of the value's dtype, and a scalar or of its shape. Nothing stands for 0.
  std::optional<Value> zero;
};

/// Takes `v` apart through its views, and puts those on the codes. It adds nodes to v's builder.
std::optional<Centred> as_centred(Value v);

/// Whether the views that `v` is made of show it to be the same all along `axis`.
bool is_level_along(Value v, int64_t axis);

}  // namespace detc
