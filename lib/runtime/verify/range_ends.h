#pragma once

#include <optional>
#include <string>

#include "bundle/manifest.h"

namespace detc {

/// Tries the sizes at the ends of a variant's ranges and found dimensions that meet its
/// requirements, and gives the first fault for which a run of `plan` would be refused: a shape or a
/// number of tasks or turns past its bound, or one that overflows. The plan must have passed
/// `check_manifest`.
std::optional<std::string> fault_at_range_ends(const Variant& variant, const Plan& plan);

}  // namespace detc
