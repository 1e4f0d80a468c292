#pragma once

#include <optional>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

/// For each integer input that is used as an index, an n such that 0 to n - 1 reach the smallest
/// table that it indexes. It is a guide for drawing inputs: some of those values may fail a check.
/// It has no found dimension.
std::vector<std::optional<Size>> find_index_extents(const Graph& graph);

}  // namespace detc
