#pragma once

#include "frontend/ir/builder.h"

namespace detc {

/// A tensor of integers that are all `size`.
Value filled_with(Builder& builder, const ValueType& type, const Size& size);

/// The geometric mean of its bounds. A choice that matters most where tensors are small is made for
/// this size, since at the upper bound it would always go one way.
int64_t typical(const Size& size);

}  // namespace detc
