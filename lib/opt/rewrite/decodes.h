#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// Whether the op is elementwise, and takes about one instruction.
constexpr bool is_cheap(Op op) {
  return is_elementwise(op) && !is_elementary(op) && op != Op::Div && op != Op::Sqrt &&
         op != Op::Normal;
}

/// For each node, whether it is a step of a *decode*: cheap arithmetic and views that make a large
/// value out of smaller constants of integer codes, or that make the right operand of a byte dot or
/// a block dot out of any constants. A decode is computed where it is read, and is never stored.
std::vector<bool> find_decodes(const Graph& graph);

}  // namespace detc
