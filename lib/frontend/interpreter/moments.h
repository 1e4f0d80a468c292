#pragma once

#include "frontend/ir/graph.h"

namespace detc::interpreter {

/// A Reduce whose combiner is Moments.
Tensor reduce_moments(const Node& node, const std::vector<Tensor>& operands);

}  // namespace detc::interpreter
