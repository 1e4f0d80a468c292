#pragma once

#include <vector>

#include "opt/stages/stages.h"

namespace detc {

/// One plan from those of a graph's stages, whose inputs and outputs become its slots. The checks
/// of stage i start at `check_offsets[i]`. The arena is planned anew.
Plan link_stages(const StagedGraph& staged, std::vector<Plan> plans,
                 const std::vector<int64_t>& check_offsets);

}  // namespace detc
