#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Merges nodes that compute the same thing into one, which gets all their names. Splats cost
/// nothing and stay apart, so that no kernel is said to compute a node whose literal it shares.
///
///   before:  p = add(a, b); q = add(b, a); y = mul(p, q)
///   after:   p = add(a, b); y = mul(p, p)
Graph eliminate_common_subexpressions(const Graph& graph);

}  // namespace detc
