#pragma once

#include "frontend/ops/op_table.h"

namespace detc {

/// Whether this op multiplies operands of these two different dtypes: a `u8` and an `i8`.
bool multiplies_mixed(const OpSpec& spec, DType a, DType b);

}  // namespace detc
