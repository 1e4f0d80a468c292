#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc::interpreter {

/// The value of a node that `is_hero` and has at least one element.
Tensor evaluate_hero(const Node& node, const std::vector<Tensor>& operands);

}  // namespace detc::interpreter
