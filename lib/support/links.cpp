#include "support/links.h"

#include "support/staging.h"

namespace detc {

namespace fs = std::filesystem;

fs::path behind_link(const fs::path& path) {
  std::error_code absent;
  return fs::is_symlink(path, absent) && !is_stream(path) ? real_path(path) : path;
}

std::vector<fs::path> files_named_by(const fs::path& owner, const fs::path& name) {
  const fs::path near = owner.parent_path() / name;
  const fs::path far = behind_link(owner).parent_path() / name;
  std::error_code absent;
  if (!fs::exists(far, absent)) return {near};
  if (!fs::exists(near, absent)) return {far};
  if (real_path(near) == real_path(far)) return {near};
  return {near, far};
}

}  // namespace detc
