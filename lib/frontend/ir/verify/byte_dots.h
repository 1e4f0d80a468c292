#pragma once

#include <span>

#include "frontend/ir/graph.h"

namespace detc {

/// The rule that a ByteDot or a BlockDot breaks, or null. It has the right number of operands.
const char* byte_dot_rules(const Node& node, std::span<const ValueType* const> operands);

/// Whether the operands of a ByteDot, or else a BlockDot, may have these dtypes in a kernel.
bool has_byte_dot_dtypes(bool in_blocks, const std::vector<DType>& dtypes);

}  // namespace detc
