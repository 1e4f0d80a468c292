#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Removes the nodes on which no output depends. The graph keeps its list of inputs.
///
///   before:  a = exp(x); y = neg(x); output y
///   after:   y = neg(x); output y
Graph eliminate_dead_code(const Graph& graph);

/// The same, in place.
void drop_dead_nodes(Graph& graph);

}  // namespace detc
