#pragma once

#include <vector>

#include "opt/fusion/kernel.h"

namespace detc {

/// A graph as kernels. The parameters of the kernels are nodes of `graph`, and each of its results
/// is a different node, written by kernels.
struct Program {
  Graph graph;
  /// In an order in which they can run.
  std::vector<Kernel> kernels;
};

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
