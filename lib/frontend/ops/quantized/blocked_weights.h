#pragma once

#include <string>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// Writes out what the constants in blocks mean, under the graph's precision. Those are the ones
/// with `Recipe::blocks` and, with `quantize`, the float weights of dots. A dot along their blocks
/// becomes a block dot, unless `weights_only`, and all else reads them decoded.
///
/// It decides bits, so it sees the source graph, and dead nodes too, which a tap may bring back.
/// Returns where each node now is.
std::vector<NodeId> lower_blocked_weights(Graph& graph, std::vector<std::string>& warnings);

}  // namespace detc
