#pragma once

#include "opt/fusion/fusion.h"

namespace detc {

/// Merges independent reductions, or loops, that read the same elements in the same order, so that
/// they are read once.
///
///   before:  two kernels, a = sum(x, axis 1); b = reduce_max(x * y, axis 1)
///   after:   one kernel that stores both
Program fuse_siblings(Program program);

}  // namespace detc
