#pragma once

#include <vector>

#include "opt/independence/flow.h"

namespace detc::independence {

/// The flow of each node that an output needs. Within a loop it holds in every turn. Whatever has a
/// found dimension, or leaves a loop or a branch, also takes the causes of what decided that.
std::vector<Flow> solve_flows(const Graph& graph, const Dimension& dim);

}  // namespace detc::independence
