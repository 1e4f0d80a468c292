#pragma once

#include <string>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// What is legal but probably not meant, in a graph that no pass has changed yet: RNG nodes that
/// draw the same numbers as each other, or in each turn of a loop.
std::vector<std::string> warnings_of(const Graph& graph);

}  // namespace detc
