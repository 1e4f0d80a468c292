#pragma once

#include "opt/fusion/fusion.h"

namespace detc {

/// Lets kernels that work on bytes share their code if they differ only in numbers, as the layers
/// of a quantised model do in their scales and zero points. Each then loads those numbers.
///
///   before:  y = product(x, v) * 0.25; z = product(y, w) * 0.75, two functions
///   after:   y = product(x, v) * s[0]; z = product(y, w) * t[0], one function
Program share_scalars(Program program);

}  // namespace detc
