#pragma once

#include <string>
#include <vector>

#include "target/profile.h"

namespace detc {

/// Fails if no GPU of the profile's family could run one of the targets or cubins.
void check_profile_targets(Profile profile, const std::vector<std::string>& targets,
                           const std::vector<std::string>& cubins);

}  // namespace detc
