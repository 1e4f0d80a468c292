#pragma once

#include <optional>
#include <string>

#include "frontend/ir/graph.h"

// Whether the slices along a dimension are computed apart from each other: see docs/sizes.md.
namespace detc {

struct Culprit {
  /// Its name in the source graph.
  std::string node;
  /// What it does to the slices, such as "it reduces over them".
  std::string reason;
};

/// Why a dimension is not proved to be independent.
struct Dependence {
  /// The first node that mixes the slices, or if there is none, the first that defeats the proof.
  Culprit first;
  bool is_mixing = false;
  /// Set if the dimension looks like a batch, and an output's rows are mixed: it leads an input and
  /// that output has it. A graph that only reduces over it, loops along it, or follows a list of
  /// edges between its slices, does what it is for.
  std::optional<Culprit> mixes_batch;
};

/// Nothing if each slice of each output is one and the same function of that slice of the inputs,
/// and of the inputs that lack the dimension, at all sizes that meet the graph's requirements. An
/// axis of size `dim * k` has slices of k elements. `dim` is one of the graph's ranges, and the
/// graph is as it was read. Taps do not count.
std::optional<Dependence> find_dependence(const Graph& graph, const std::string& dim);

}  // namespace detc
