#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Gives each block dot its codes in words of unsigned bytes, as kernels need them.
///
///   before:  y = block_dot(a, codes[K, N], ...)
///   after:   y = block_dot(a, words[K / 4, N], ...)
Graph pack_codes(const Graph& graph);

}  // namespace detc
