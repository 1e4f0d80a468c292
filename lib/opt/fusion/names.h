#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// Takes a source node's name off the steps that do none of its work: views that only say where a
/// kernel finds its operand or result, and steps that it shares with other source nodes. Otherwise
/// each product of one operand would name all the others. Every name stays on some step.
void prune_names(Graph& graph, const std::vector<bool>& stored);

/// A node that stands for thousands of equal ones may be recomputed by thousands of kernels. So
/// that they do not all list all its names, only the first of them gets those past the 16th.
class SurplusNames {
 public:
  /// Puts a ticket in their place on the graph's nodes.
  explicit SurplusNames(Graph& graph);
  /// Redeems the tickets among a kernel's names.
  void restore(std::vector<std::string>& names);

 private:
  std::map<std::string, std::vector<std::string>> owed_;
};

}  // namespace detc
