#pragma once

#include <optional>
#include <vector>

#include "frontend/ir/builder.h"

namespace detc {

/// How an operand of a dot is made of a constant: by conversions between floats, and by views that
/// keep blocks along K together. The same views then serve the constant's codes and scales.
struct WeightPath {
  struct Step {
    NodeId node = 0;
    /// The node's axis that runs along K.
    int64_t axis = 0;
  };

  /// The constant first, and the operand last.
  std::vector<Step> steps;
  /// What slices have cut from the start of K.
  Size skipped = 0;
  /// Whether indices choose among the constant's rows.
  bool gathers = false;

  const Step& constant() const { return steps.front(); }
};

/// For each node, itself, or the value that it stands for if it is state that no turn of its loop
/// changes. An unrolled loop reads that value directly.
std::vector<NodeId> find_origins(const Graph& graph);

/// Nothing if the operand, whose K is `axis`, is made in another way. Sizes that a dimension may
/// give, such as a broadcast's or a slice's, have no say in that.
std::optional<WeightPath> find_weight_path(const Graph& graph, const std::vector<NodeId>& origins,
                                           NodeId operand, int64_t axis);

/// A way from a constant to an operand that is a path only at the sizes at which a node vanishes.
struct PartialPath {
  WeightPath::Step constant;
  NodeId obstacle = 0;
};

std::vector<PartialPath> find_partial_paths(const Graph& graph, const std::vector<NodeId>& origins,
                                            NodeId operand, int64_t axis);

/// Takes `part` along the path, but leaves K whole. It has the constant's shape, or one element for
/// each block of that. `values` stand for the graph's nodes in the part's builder.
Value follow(const Graph& graph, const WeightPath& path, const std::vector<Value>& values,
             Value part);

}  // namespace detc
