#pragma once

#include "opt/fusion/grouping.h"
#include "opt/kernel/kernel.h"

namespace detc {

/// Writes down what a group computes, with its views folded into indices.
Kernel describe_group(const Graph& graph, const std::vector<bool>& stored, const Group& group);

}  // namespace detc
