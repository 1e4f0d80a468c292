#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// The graph with its ranges fixed at `sizes`, node for node, at any stage of the passes. Fails if
/// a size is missing or out of its range, or if a requirement is not met. The result is for the
/// interpreter: it may have nodes with empty operands that `verify` and the passes do not expect.
Graph specialize(const Graph& graph, const DimValues& sizes);

}  // namespace detc
