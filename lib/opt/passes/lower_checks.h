#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Turns each Check, and each declared range of an integer input, into arithmetic that records its
/// largest distance in the graph's check state. A check that cannot fail at any sizes is dropped,
/// and of indices that count up only the last is checked.
///
///   before:  y = gather(table, check(ids))
///   after:   y = gather(table, ids); state' = maximum(state, [reduce_max(u64(ids - low))])
Graph lower_checks(const Graph& graph);

}  // namespace detc
