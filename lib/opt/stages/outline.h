#pragma once

#include <map>
#include <optional>
#include <vector>

#include "opt/stages/reads.h"
#include "opt/stages/stages.h"

namespace detc {

/// A value that a stage stores.
struct Write {
  NodeId value = 0;
  int64_t slot = 0;
  /// A value of as many elements that the slot may hold until then, and that the stage reads.
  std::optional<NodeId> replaces;
  /// The value is this turn's row of that Stacked node, and the rest of the slot stays.
  std::optional<NodeId> row_of;
};

/// The slot of each value that is stored.
using Locations = std::map<NodeId, int64_t>;

/// The type of a Stacked node's slot while its loop runs.
ValueType room_for_rows(const Graph& graph, NodeId stacked);

/// The graph that computes `nodes`, in this order, and makes the `writes`. It loads the other
/// values, or computes them again if they float. It checks the ranges of the inputs in `checked`.
Stage outline(const Graph& graph, const ReadsTable& reads, const Locations& locations,
              const std::vector<NodeId>& nodes, const std::vector<Write>& writes,
              const std::vector<NodeId>& checked = {});

/// The graph that loads each value, even one that floats, and stores it again.
Stage outline_copies(const Graph& graph, const ReadsTable& reads, const Locations& sources,
                     const std::vector<Write>& writes);

}  // namespace detc
