#pragma once

#include <filesystem>
#include <string_view>

// Sources that detc does not read. Each failure says what the source is, and has it as its origin.
namespace detc::driver {

void refuse_folder(const std::filesystem::path& path);
/// Fails on the formats of other compilers and runtimes, whatever the file is called.
void refuse_other_sources(const std::filesystem::path& path, std::string_view contents);

}  // namespace detc::driver
