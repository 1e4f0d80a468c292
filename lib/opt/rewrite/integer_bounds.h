#pragma once

#include <optional>
#include <vector>

#include "frontend/ir/sources.h"

namespace detc {

/// Interval analysis: for each node of `bool` or an integer dtype, a range that holds its elements
/// in every run that passes its checks. The entries of float nodes mean nothing.
std::vector<ValueRange> find_integer_bounds(const Graph& graph);

/// Inclusive bounds at the sizes of a run. One that is unknown or huge is left out.
struct SizeBounds {
  std::optional<Size> least, most;
};

/// The same analysis with ends that follow the sizes, given what `find_integer_bounds` found.
std::vector<SizeBounds> find_size_bounds(const Graph& graph,
                                         const std::vector<ValueRange>& numbers);

/// The values that pass one of the graph's checks. Both ends are there if it has formulas.
SizeBounds allowed_by(const CheckSpec& check, const Graph& graph);

}  // namespace detc
