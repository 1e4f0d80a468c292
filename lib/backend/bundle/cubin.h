#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "bundle/manifest.h"
#include "target/target.h"

// Cubins are assembled by the `ptxas` on the PATH.
namespace detc {

/// For each architecture, such as "sm_90", its file and the target that such a GPU would run.
/// Throws if there is no such target, or no `ptxas`.
std::map<std::string, Cubin> plan_cubins(const std::vector<std::string>& architectures,
                                         const std::vector<Target>& targets);

void assemble_cubin(const std::filesystem::path& ptx, const std::string& architecture,
                    const std::filesystem::path& cubin);

}  // namespace detc
