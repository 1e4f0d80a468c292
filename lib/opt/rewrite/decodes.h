#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// Whether the op is elementwise, and too cheap for a large result to be worth storing.
constexpr bool is_decoding_op(Op op) {
  return is_elementwise(op) && !is_elementary(op) && op != Op::Sqrt && op != Op::Normal;
}

/// For each node, whether it is a step of a *decode*: cheap arithmetic and views that make a large
/// value out of smaller constants of integer codes, or that make the right operand of a byte dot or
/// a block dot out of any constants. A decode is never folded or hoisted, and
/// products and gathers compute it where they read it.
std::vector<bool> find_decodes(const Graph& graph);

}  // namespace detc
