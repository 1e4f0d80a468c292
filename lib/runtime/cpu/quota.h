#pragma once

#include <filesystem>
#include <optional>

namespace detc::cpu {

/// The tightest CPU quota of this process's cgroups and their visible ancestors, of version 1 or 2,
/// rounded up to whole CPUs. What cannot be read sets no limit. All paths are taken under `root`.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace detc::cpu
