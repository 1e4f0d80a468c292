#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontend/json/reader.h"

namespace detc::driver {

/// The globs that choose taps, over all variants of a graph.
class Taps {
 public:
  explicit Taps(std::vector<std::string> globs) : globs_(std::move(globs)) {}

  /// Makes an output of each node whose name is, or matches, a glob. These follow the graph's own
  /// outputs, in order of computation, and all get their `step`. A value inside a loop or a branch
  /// is lifted. If it cannot be, a glob passes over it, and its own name fails.
  void add_to(LoadedGraph& loaded);
  /// Fails if a glob has tapped no node. One variant is enough: at some sizes an ONNX node changes
  /// nothing, and is not imported.
  void require_matches() const;

 private:
  /// Adds the tap unless `globs`, which match it, must pass over it. Returns whether it did.
  bool add_tap(Graph& graph, const std::string& name, NodeId id, bool is_risky,
               const std::vector<std::string>& globs);

  std::vector<std::string> globs_;
  std::set<std::string> matched_;
  /// For a glob, the first value that it passed over, and why.
  std::map<std::string, std::string> passed_over_;
  /// Those of the variant that has the most.
  std::vector<std::string> names_;
};

}  // namespace detc::driver
