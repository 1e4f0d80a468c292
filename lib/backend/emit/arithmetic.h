#pragma once

#include <vector>

#include "backend/llvm/code.h"
#include "frontend/ir/op.h"

namespace detc {

/// An elementwise op of docs/numerics.md, on any target and at any width. A NaN that it computes
/// has any payload, until it is converted to its own dtype.
Reg emit_elementwise(Op op, DType dtype, const std::vector<Reg>& operands);

/// `x` with canonical NaNs.
Reg canonical(Reg x);

}  // namespace detc
