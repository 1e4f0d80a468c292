#include "driver/staged_bundle.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "guard/output_guard.h"
#include "support/error.h"

namespace detc::driver {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAction = "write the bundle";

fs::path checked_destination(const fs::path& name) {
  OutputGuard().writes_bundle(name);
  return real_path(name);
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

void StagedBundle::commit(MessageSink& sink) {
  for (const fs::path& file : fs::directory_iterator(folder())) flush_to_disk(file, name_);
  flush_to_disk(folder(), name_);
  OutputGuard().writes_bundle(name_);  // The folder may have changed meanwhile.
  fs::create_directories(destination_.parent_path());
  std::error_code absent;
  const fs::file_status old = fs::status(destination_, absent);
  if (fs::exists(old)) fs::permissions(folder(), old.permissions() | fs::perms::owner_all, absent);
  if (fs::equivalent(destination_, ".", absent)) {
    sink.warn("the bundle replaces the current folder: a shell that is in it needs `cd \"$PWD\"`");
  }
  if (rename(folder().c_str(), destination_.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail_on_file(name_, kAction, errno);
  swap_with_destination();
}

}  // namespace detc::driver
