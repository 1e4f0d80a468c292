#pragma once

#include <filesystem>
#include <vector>

#include "bundle/manifest_checks.h"

namespace detc {

/// Checks a bundle without running it: its hashes, offsets and sizes, that its PTX has one possible
/// result, and that launches which conflict are ordered. Returns all that is wrong. Throws only if
/// `folder` has no manifest to read.
std::vector<Finding> verify_bundle(const std::filesystem::path& folder);

}  // namespace detc
