#pragma once

#include <filesystem>
#include <vector>

// Files that name other files, as a graph does its weights, when they are reached by a link.
namespace detc {

/// The file that `path` leads to, if it is a symbolic link and no stream. Else `path`.
std::filesystem::path behind_link(const std::filesystem::path& path);

/// The files that `owner` may mean by `name`: the one beside it, then any other beside the file
/// behind it. If neither exists, the path of the first.
std::vector<std::filesystem::path> files_named_by(const std::filesystem::path& owner,
                                                  const std::filesystem::path& name);

}  // namespace detc
