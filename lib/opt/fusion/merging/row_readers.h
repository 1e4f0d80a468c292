#pragma once

#include "opt/fusion/fusion.h"

namespace detc {

/// Lets a reduction of short rows take in the kernels that follow it, while they read only what it
/// holds of the same row. A result that several of them need is then no longer stored.
///
///   before:  four kernels, m = reduce_max(x, axis 1); s = m / 127; q = x / m; t = sum(q, axis 1)
///   after:   one kernel that stores s, q and t
Program fuse_row_readers(Program program);

}  // namespace detc
