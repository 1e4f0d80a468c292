#pragma once

#include "opt/fusion/fusion.h"

namespace detc {

/// Whether all that the kernel does is round each `f32` of parameter 1 to a half in parameter 0.
bool only_rounds(const Kernel& kernel);

/// Lets the kernel that writes an `f32` also write it as a half, where both are needed: by a
/// residual connection, say, and by a dot.
///
///   before:  h = layer_norm(x);  r = convert(h, bf16)
///   after:   one kernel, which stores h and r
Program fuse_roundings(Program program);

}  // namespace detc
