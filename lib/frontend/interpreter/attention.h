#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc::interpreter {

/// The value of an Op::Attention.
Tensor evaluate_attention(const Node& node, const std::vector<Tensor>& operands);

}  // namespace detc::interpreter
