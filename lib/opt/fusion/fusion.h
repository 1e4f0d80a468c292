#pragma once

#include <map>
#include <set>
#include <vector>

#include "opt/kernel/kernel.h"

namespace detc {

/// A graph as kernels. The parameters of the kernels are nodes of `graph`, and each of its results
/// is a different node, written by kernels.
struct Program {
  Graph graph;
  /// In an order in which they can run.
  std::vector<Kernel> kernels;
  /// For a node that has no buffer of its own, the later node whose buffer it is stored in.
  std::map<NodeId, NodeId> homes;

  NodeId home_of(NodeId id) const { return homes.contains(id) ? homes.at(id) : id; }
};

/// From the index of each output that has an alias to that of the input.
using Aliases = std::map<int64_t, int64_t>;
Aliases aliases_of(const Graph& graph);

/// The nodes that are stored in the buffer of an output that has an alias.
std::set<NodeId> aliased_nodes(const Program& program);

NodeId append_copy(Graph& graph, NodeId source);

/// Fuses producers into their consumers: loops, the terms and results of reductions, and the
/// epilogues of dots.
///
///   before:  h = dot(x, w); s = add(h, b); y = tanh(s)
///   after:   one kernel, y = tanh(product(x, w) + b)
///
/// Without `enabled`, each node but a view is a kernel.
Program fuse(Graph graph, bool enabled);

std::string to_string(const Program& program);

}  // namespace detc
