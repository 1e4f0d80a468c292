#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// The graph with its ranges fixed at `sizes`, node for node, at any stage of the passes. Fails if
/// a size is missing or out of its range, or if a requirement is not met. The result is for the
/// interpreter: it may have nodes with empty operands that `verify` and the passes do not expect.
/// With loops, branches or found dimensions, the nodes keep their sizes for the run to work out.
Graph specialize(const Graph& graph, const DimValues& sizes);

/// Replaces each size in a node by its number.
void fix_sizes(Node& node, const DimValues& sizes);

}  // namespace detc
