#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc::interpreter {

/// Evaluates the nodes that the results need, and follows loops and branches. As on a device, a
/// check that fails is reported at the end, or in place of a later error.
std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs, int64_t max_turns);

/// Of the elements of a Check's first operand for which its second holds, if it has one.
uint64_t largest_distance(const CheckSpec& check, const std::vector<Tensor>& operands);

}  // namespace detc::interpreter
