#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc::interpreter {

/// Each asserts that the sums which it is given are right, as kernels count on them.
Tensor byte_dot(const Node& node, const std::vector<Tensor>& operands);
Tensor block_dot(const Node& node, const std::vector<Tensor>& operands);

}  // namespace detc::interpreter
