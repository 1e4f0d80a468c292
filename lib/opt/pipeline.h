#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "opt/fusion/fusion.h"
#include "opt/stages/stages.h"
#include "target/target.h"

namespace detc {

/// Throws unless each name is that of a pass that can be disabled.
void check_pass_names(const std::set<std::string>& names);

/// The passes from a graph to its kernels. None changes a bit of any output. The result of each is
/// verified, and an invalid one aborts with the name of the pass.
class Pipeline {
 public:
  /// Told each phase's name, such as "02-simplify", and how to print its result.
  using Observer = std::function<void(const std::string&, const std::function<std::string()>&)>;

  explicit Pipeline(std::set<std::string> disabled = {}, Observer observer = {})
      : disabled_(std::move(disabled)), observer_(std::move(observer)) {}

  /// The passes over loops and branches, and the cut into stages, each of which takes the rest.
  StagedGraph split(const Graph& graph) const;
  /// The passes that all devices share.
  Graph optimize(const Graph& graph) const;
  /// The rest, for a graph that `optimize` gave. See `split_into_pieces` for `index_limit`.
  Program lower(Graph graph, Device device, int index_limit = INT32_MAX) const;

 private:
  Graph run_passes(Graph graph, std::optional<Device> device) const;
  /// Shows a phase's Graph or Program to the observer, and then verifies it.
  template <class Result>
  void finish_phase(const std::string& phase, const Result& result) const;

  std::set<std::string> disabled_;
  Observer observer_;
};

}  // namespace detc
