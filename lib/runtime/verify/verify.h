#pragma once

#include <filesystem>
#include <vector>

#include "bundle/manifest_checks.h"

namespace detc {

/// Checks a bundle without running it: its hashes, offsets and sizes, that its PTX has one possible
/// result, that launches which conflict are ordered, and that buffers hold what is read from them.
/// Returns all that is wrong. Throws only if `folder` has no manifest to read.
std::vector<Finding> verify_bundle(const std::filesystem::path& folder);

/// The part of that which is about one plan that has passed `check_manifest`. Each origin is a JSON
/// path within the plan.
std::vector<Finding> verify_plan(const Variant& variant, const Plan& plan);

}  // namespace detc
