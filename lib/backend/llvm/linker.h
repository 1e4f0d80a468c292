#pragma once

#include <filesystem>
#include <string>

namespace detc {

/// Links one ELF object, which may refer to no library, into the shared object `output`.
void link_shared_object(const std::string& object, const std::filesystem::path& output);

}  // namespace detc
