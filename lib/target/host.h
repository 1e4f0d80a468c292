#pragma once

#include <string>
#include <vector>

namespace detc::cpu {

/// The targets that this CPU can run, best first.
std::vector<std::string> supported_targets();

}  // namespace detc::cpu
