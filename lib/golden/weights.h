#pragma once

#include <string>
#include <vector>

#include "golden/golden_file.h"

namespace detc::golden {

/// The names, in `now`, of the weights whose values are not the recorded ones: those whose name
/// had another hash, and those that are new in name and hash where a recorded one is gone. A
/// new single number does not count: importers name those differently at different sizes.
std::vector<std::string> changed_weights(const GoldenWeights& now, const GoldenWeights& recorded);

}  // namespace detc::golden
