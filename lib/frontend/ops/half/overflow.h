#pragma once

#include <string>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// If the graph's precision rounds to `f16`: a warning for each weight that has finite values which
/// become infinite.
std::vector<std::string> half_overflow_warnings(const Graph& graph);

}  // namespace detc
