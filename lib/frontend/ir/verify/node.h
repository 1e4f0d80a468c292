#pragma once

#include <span>
#include <string>

#include "frontend/ir/graph.h"

namespace detc {

/// Empty if the node's operands, attributes and type are as op.h and attributes.h say. Otherwise
/// the node and the first rule that it breaks:
///
///   f32[4] add(f32[4], i32[4]): the operands have one dtype
///
/// `operands` are the types of its operands. `Builder::add` checks each node with this.
std::string verify(const Node& node, std::span<const ValueType* const> operands);

}  // namespace detc
