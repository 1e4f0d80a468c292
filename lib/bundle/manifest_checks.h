#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bundle/manifest.h"

namespace detc {

/// Something that is wrong with a bundle.
struct Finding {
  std::string origin;  ///< A file, with a line or a place in the manifest.
  std::string message;
};

/// "origin: message".
std::string to_string(const Finding& finding);

inline constexpr int kMaxStreams = 256;
/// Of loops and branches inside each other. The reader enforces it, so all else may recurse.
inline constexpr int kMaxStepDepth = 64;
/// Of any tensor, buffer or block of memory. Sums of a few such sizes cannot overflow.
inline constexpr int64_t kMaxBytes = int64_t{1} << 50;

/// Whether `name` can only mean a file in the bundle's own folder.
bool is_plain_file_name(std::string_view name);

/// The JSON path of a plan.
std::string plan_path(size_t variant, const std::string& target);

/// Every name, index, offset and size in a parsed manifest that would be unsafe to use, each with
/// its JSON path as its origin. `constant_bytes` is the size of the constants file.
std::vector<Finding> check_manifest(const Manifest& manifest, int64_t constant_bytes);

}  // namespace detc
