#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Makes one dot of those that a counted loop takes of each turn's row with the same weights, such
/// as a recurrent cell's input product. No turn changes it, so it is hoisted. A row of a dot does
/// not depend on the others, so the bits stay.
///
///   before:  for t: y = dot(x[t], w)
///   after:   for t: y = dot(x, w)[t]
Graph batch_turns(const Graph& graph);

}  // namespace detc
