#pragma once

#include <optional>

#include "backend/emit/elements.h"

namespace detc {

/// The value of `expr`, if it is `convert(round(x) + zero)` from `f32` to a narrow integer, with
/// one whole `zero`, and the target has a shorter way to the same bits.
std::optional<Reg> emit_quantization(Elements& at, const Expr& expr);

}  // namespace detc
