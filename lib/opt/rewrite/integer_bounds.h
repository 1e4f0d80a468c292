#pragma once

#include <optional>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// Interval analysis: for each node of `bool` or an integer dtype, a range that holds its elements
/// in every run that passes its checks. The entries of float nodes mean nothing.
std::vector<ValueRange> find_integer_bounds(const Graph& graph);

/// For each integer input that is used as an index, an n such that 0 to n - 1 reach the smallest
/// table that it indexes. It is a guide for drawing inputs: some of those values may fail a check.
std::vector<std::optional<int64_t>> find_index_extents(const Graph& graph);

}  // namespace detc
