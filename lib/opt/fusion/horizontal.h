#pragma once

#include "opt/fusion/fusion.h"

namespace detc {

/// Puts small independent loops and reductions, of any shapes, side by side in one launch. It
/// reorders the kernels and sets `Kernel::beside_previous`. Within a launch, equal kernels are
/// neighbours.
///
///   before:  three launches, a = sum(x[128,256]); b = exp(y[7]); c = sum(z[128,256])
///   after:   one launch whose tasks are divided among b, a and c
Program fuse_horizontally(Program program);

}  // namespace detc
