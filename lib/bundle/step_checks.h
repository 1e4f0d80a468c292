#pragma once

#include <string>
#include <vector>

#include "bundle/manifest_checks.h"

namespace detc {

/// The part of `check_manifest` that follows a plan's steps: its stages, and that each dimension
/// has a size wherever it is used. `path` is the plan's.
std::vector<Finding> check_steps(const Variant& variant, const Plan& plan, const std::string& path);

}  // namespace detc
