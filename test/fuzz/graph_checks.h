#pragma once

#include <functional>

#include "frontend/ir/graph.h"

namespace detc::fuzz {

/// Takes a graph that a reader accepted through every pass. If it is small, the interpreter must
/// give the same bits before and after. Loops that end on data get only a few turns.
void check_graph(const Graph& graph);

/// Likewise for what `read` gives with each of `dims` as a range around its size, which it may
/// refuse.
void check_with_ranges(const DimValues& dims, const std::function<Graph(const DimChoices&)>& read);

}  // namespace detc::fuzz
