#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Gives each byte dot and block dot its right operand in words, as kernels need it. Constant ones
/// are stored in panels, as are their scales and offsets, in only the bits that they need. A byte
/// dot's stay whole bytes, unless they are of about 4 bits or fewer.
///
///   before:  y = block_dot(a, codes[K, N], ...)
///   after:   y = block_dot(a, and(shr(view(packed[N / 16, K / 8, 16]), 0 or 4), 0x0f0f0f0f), ...)
Graph pack_codes(const Graph& graph);

}  // namespace detc
