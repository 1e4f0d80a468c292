#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// Takes a source node's name off the steps that do none of its work: views that only say where a
/// kernel finds its operand or result, and steps that it shares with other source nodes. Otherwise
/// each product of one operand would name all the others. Every name stays on some step.
void prune_names(Graph& graph, const std::vector<bool>& stored);

}  // namespace detc
