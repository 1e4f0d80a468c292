#pragma once

#include <string>
#include <vector>

#include "frontend/reader.h"

namespace detc::cli {

/// Makes an output of each node whose name is, or matches, one of `globs`. These follow the graph's
/// own outputs, in order of computation, and all get their `step`. Fails if a glob matches no node.
void add_taps(LoadedGraph& loaded, const std::vector<std::string>& globs);

}  // namespace detc::cli
