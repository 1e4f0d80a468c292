#pragma once

#include "backend/llvm/code.h"
#include "frontend/ir/op.h"

namespace detc {

/// An `is_elementary` op on `f32` or `f64` operands of one width. `b` is undefined for a unary op.
/// A NaN result may have any payload.
Reg emit_elementary(Op op, Reg a, Reg b);

/// Op::Normal.
Reg emit_normal(Reg word);

}  // namespace detc
