#include "common/staged_bundle.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <set>

#include "common/log.h"
#include "runtime/manifest.h"
#include "support/error.h"

namespace detc::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAction = "write the bundle";

bool is_mount_point(const fs::path& folder) {
  struct statx status{};
  return statx(AT_FDCWD, folder.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

// The manifest is searched and not parsed, so that a bundle that is damaged or of another format
// can still be replaced.
void check_replaceable(const fs::path& destination, const fs::path& name) {
  const auto refuse = [&](const std::string& reason) {
    throw Error(Error::Kind::BadInput, cat("will not replace this: ", reason), name.string());
  };
  if (!fs::exists(destination)) return;
  if (!fs::is_directory(destination)) refuse("it is a file, and not a bundle");
  const fs::path manifest_path = destination / kManifestFile;
  const std::string manifest = fs::is_regular_file(manifest_path) ? read_file(manifest_path) : "";
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(destination), {})) {
    if (manifest.find("\"numerics\"") == manifest.npos) refuse("the folder is not a bundle");
    const std::string file = path.filename().string();
    const bool own = file == kManifestFile || file == kConstantsFile || path.extension() == ".so" ||
                     path.extension() == ".ptx" || path.extension() == ".cubin";
    const bool listed = file == kManifestFile || manifest.find(quote(file)) != manifest.npos;
    if (!own || !listed || fs::is_directory(path)) {
      refuse(cat("the folder holds ", quote(file), ", which is not part of the bundle"));
    }
  }
  if (is_mount_point(destination)) refuse("it is a mount point\n  hint: name a folder inside it");
}

fs::path checked_destination(const fs::path& name) {
  if (name.empty()) fail("the bundle's path is empty");
  fs::path destination = fs::weakly_canonical(fs::absolute(name));
  if (!destination.has_filename()) destination = destination.parent_path();
  check_replaceable(destination, name);
  return destination;
}

fs::path existing_parent(fs::path path) {
  do {
    path = path.parent_path();
  } while (!fs::exists(path));
  return path;
}

void flush_to_disk(const fs::path& path, const fs::path& name) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), name, kAction);
  // Some file systems cannot flush a folder.
  if (fsync(file.number()) != 0 && errno != EINVAL) fail_on_file(name, kAction, errno);
}

}  // namespace

StagedBundle::StagedBundle(const fs::path& destination)
    : name_(destination),
      destination_(checked_destination(destination)),
      staged_(Temporary::Kind::Folder, existing_parent(destination_), name_) {}

void StagedBundle::swap_with_destination() const {
  const char* staged = folder().c_str();
  const char* destination = destination_.c_str();
  if (renameat2(AT_FDCWD, staged, AT_FDCWD, destination, RENAME_EXCHANGE) == 0) return;
  if (errno != EINVAL && errno != ENOSYS) fail_on_file(name_, kAction, errno);

  // Some file systems, NFS among them, cannot exchange. There the name is free for a moment, and a
  // kill just then leaves the previous bundle under a name that is never swept away.
  const fs::path previous =
      fs::path(destination_).concat(cat(".previous", folder().stem().string()));
  if (rename(destination, previous.c_str()) != 0) fail_on_file(name_, kAction, errno);
  if (rename(staged, destination) != 0) {
    const int code = errno;
    rename(previous.c_str(), destination);
    fail_on_file(name_, kAction, code);
  }
  rename(previous.c_str(), staged);
}

bool StagedBundle::would_replace(const fs::path& path) const {
  const fs::path real = fs::weakly_canonical(fs::absolute(path));
  return std::ranges::mismatch(destination_, real).in1 == destination_.end();
}

void StagedBundle::commit() {
  for (const fs::path& file : fs::directory_iterator(folder())) flush_to_disk(file, name_);
  flush_to_disk(folder(), name_);
  check_replaceable(destination_, name_);
  fs::create_directories(destination_.parent_path());
  std::error_code absent;
  const fs::file_status old = fs::status(destination_, absent);
  if (fs::exists(old)) fs::permissions(folder(), old.permissions() | fs::perms::owner_all, absent);
  if (fs::equivalent(destination_, ".", absent)) {
    warn("the bundle replaces the current folder: a shell that is in it needs `cd \"$PWD\"`");
  }
  if (rename(folder().c_str(), destination_.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail_on_file(name_, kAction, errno);
  swap_with_destination();
}

}  // namespace detc::cli
