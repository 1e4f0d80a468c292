#pragma once

#include "backend/llvm/code.h"

// Casts that are cheaper than those of `code.h`, since they promise less.
namespace detc {

/// The float `x` truncated to an integer. Any value where that does not fit.
Reg truncate_to(Reg x, DType dtype);
/// The same bytes as lanes of another size.
Reg reinterpret(Reg x, DType dtype);

}  // namespace detc
