#pragma once

#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// One kernel's share of a graph: `root`, and every node above it that is not stored.
struct Group {
  NodeId root = 0;
  /// Among those nodes: none, one Dot, Reduces of equal rows, or any other hero as the root.
  std::vector<NodeId> heroes;
  /// The root has an element for each term of the Reduce, rather than for each of its results.
  bool spans_terms = false;
  /// A Concat of many operands has a group for each: this is its number, and where it starts.
  int64_t part = -1;
  Size part_offset;
  /// The root is a DynamicUpdateSlice whose buffer already holds the operand.
  bool update_only = false;
};

struct Grouping {
  /// Per node: whether kernels read it from memory.
  std::vector<bool> stored;
  /// In an order in which they can run.
  std::vector<Group> groups;
};

/// Decides which nodes are stored and which are computed where they are used. The nodes in `kept`
/// are stored. Without `fuse`, so is every node but a view. No group grows past a fixed size.
Grouping group_nodes(const Graph& graph, const std::vector<NodeId>& kept, bool fuse);

}  // namespace detc
