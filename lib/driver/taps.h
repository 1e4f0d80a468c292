#pragma once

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
  /// outputs, in order of computation, and all get their `step`.
  void add_to(LoadedGraph& loaded);
  /// Fails if a glob has matched no node. One variant is enough: at some sizes an ONNX node changes
  /// nothing, and is not imported.
  void require_matches() const;

 private:
  /// For each computed value, whether a glob matches it.
  std::vector<bool> choose(const LoadedGraph& loaded);

  std::vector<std::string> globs_;
  std::set<std::string> matched_;
  /// Those of the variant that has the most.
  std::vector<std::string> names_;
};

}  // namespace detc::driver
