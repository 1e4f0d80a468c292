#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// As `evaluate_node`, but the result is deferred if it is large or a concatenation, and the node
/// is elementwise or a view with no indices.
Tensor evaluate_lazily(const Node& node, const std::vector<Tensor>& operands);

}  // namespace detc
