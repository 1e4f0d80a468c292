#pragma once

#include "frontend/ir/graph.h"

namespace detc::fuzz {

/// Takes a graph that a reader accepted through every pass. If it is small, the interpreter must
/// give the same bits before and after.
void check_graph(const Graph& graph);

}  // namespace detc::fuzz
