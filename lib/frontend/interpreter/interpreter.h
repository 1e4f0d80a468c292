#pragma once

#include <vector>

#include "frontend/ir/graph.h"

// The reference interpreter: docs/numerics.md as a plain program, which shares no code with the
// passes or the back ends. It expects the default floating-point mode. No size may be a range:
// see specialize.h.
namespace detc {

/// The graph's outputs, in order. `inputs` are in the graph's order and have its types. Fails
/// if a check does. The check state is neither given nor returned.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs,
                             int64_t max_turns = kDefaultMaxTurns);

/// The value of a node of fixed sizes that is no Input and no control. It may share its bytes with
/// an operand.
Tensor evaluate_node(const Node& node, const std::vector<Tensor>& operands);

}  // namespace detc
