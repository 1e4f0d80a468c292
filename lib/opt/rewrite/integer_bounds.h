#pragma once

#include <optional>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// Interval analysis: for each node of `bool` or an integer dtype, a range that holds its elements
/// in every run that passes its checks. The entries of float nodes mean nothing.
std::vector<ValueRange> find_integer_bounds(const Graph& graph);

/// For each input that is used as an index, the n for which all of 0 to n - 1 are places in every
/// table that it indexes.
std::vector<std::optional<int64_t>> find_index_extents(const Graph& graph);

}  // namespace detc
