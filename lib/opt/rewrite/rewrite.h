#pragma once

#include <functional>
#include <optional>

#include "frontend/ir/builder.h"

namespace detc {

/// Looks at one node, whose operands are already rewritten. It may add nodes to the node's builder
/// and return a replacement of the same type. It is not asked about the nodes that it adds.
using Rule = std::function<std::optional<Value>(Value)>;

/// Adds inputs, nodes and outputs after the graph's own. It is given the inputs so far.
using Appendix = std::function<void(Builder&, const std::vector<Value>& inputs)>;

/// Copies `graph` through `rule`, operands first and in linear time, and drops dead nodes.
/// The replacement of a node, and the nodes added for it, get its names.
Graph rewrite(const Graph& graph, const Rule& rule, const Appendix& appendix = {});

}  // namespace detc
