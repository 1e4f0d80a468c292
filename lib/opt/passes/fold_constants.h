#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Computes the nodes that depend on no input. It never stores much more than the graph did: a
/// large iota or broadcast stays as it is, and so does a view or a widening of large weights, and
/// the decode of quantised ones.
///
///   before:  s = sqrt(add([3, 8], 1)); y = mul(x, s)
///   after:   y = mul(x, [2, 3])
///
/// A ranged value is computed at its bounds, if the sizes only say how much of it is used.
///
///   before:  y = exp(table[:n])
///   after:   y = exp_of_table[:n]
Graph fold_constants(const Graph& graph);

}  // namespace detc
