#pragma once

#include <string>

#include "frontend/ir/graph.h"

namespace detc {

/// Empty if the graph is as graph.h says and each of its nodes is valid. Otherwise the first
/// problem: a place, and the rule that is broken there. It takes linear time.
std::string verify(const Graph& graph);

}  // namespace detc
