#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace detc {

struct Finding {
  std::string origin;  ///< A file, with a line or a place in the manifest.
  std::string message;
};

/// "origin: message".
std::string to_string(const Finding& finding);

/// Checks a bundle without running it: its hashes, offsets and sizes, that its PTX has one possible
/// result, and that launches which conflict are ordered. Returns all that is wrong. Throws only if
/// `folder` has no manifest to read.
std::vector<Finding> verify_bundle(const std::filesystem::path& folder);

}  // namespace detc
