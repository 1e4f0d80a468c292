#pragma once

#include <optional>

#include "frontend/ir/graph.h"

namespace detc {

/// How many turns `lift` keeps of a loop that ends on data.
inline constexpr int64_t kLiftedTurns = 1024;

/// Appends a node at the top level that shows a node of any region. It has one more first axis for
/// each region around that: a loop's turns, or 1 or 0 for whether a branch ran. Nothing if the
/// shape may differ from turn to turn, or is found inside a branch.
std::optional<NodeId> lift(Graph& graph, NodeId id);

}  // namespace detc
