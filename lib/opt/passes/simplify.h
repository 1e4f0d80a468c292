#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Replaces nodes with cheaper ones that give the same bits: it drops neutral operands, merges
/// views and conversions, and does elementwise work before a broadcast. It also works out
/// arithmetic on sizes, and the comparisons of iotas and sizes that always go one way.
///
///   before:  y = div(exp(broadcast(x)), 4); z = transpose(transpose(y))
///   after:   z = broadcast(mul(exp(x), 0.25))
Graph simplify(const Graph& graph);

}  // namespace detc
