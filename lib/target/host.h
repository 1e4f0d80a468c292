#pragma once

#include <string>
#include <vector>

namespace detc::cpu {

/// The targets that this CPU can run, best first.
std::vector<std::string> supported_targets();
/// Whether this CPU has the extension of a target that it can run: see extensions.h.
bool has_extension_of(const std::string& target);

}  // namespace detc::cpu
