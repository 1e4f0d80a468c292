#include "common/staged_bundle.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <random>
#include <set>

#include "runtime/manifest.h"
#include "support/error.h"
#include "support/files.h"

namespace detc::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAction = "write the bundle";

std::atomic<const char*> folder_in_progress = nullptr;

/// Removes a folder of files with system calls alone, as a signal handler must.
void remove_flat_folder(const char* path) {
  const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) char entries[4096];
  for (ssize_t size = 0; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
    for (const char* next = entries; next < entries + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(next);
      unlinkat(folder, entry->d_name, 0);
      next += entry->d_reclen;
    }
  }
  close(folder);
  rmdir(path);
}

void clean_up_and_stop(int signal) {
  if (const char* folder = folder_in_progress) remove_flat_folder(folder);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void clean_up_on_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGABRT}) {
    if (std::signal(signal, clean_up_and_stop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

fs::path unused_name_in(const fs::path& folder) {
  return folder / cat(".detc-", std::random_device()(), ".tmp");
}

void flush_to_disk(const fs::path& path, const fs::path& name) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), name, kAction);
  if (fsync(file.number()) != 0) fail_on_file(name, kAction, errno);
}

}  // namespace

StagedBundle::StagedBundle(const fs::path& destination)
    : name_(destination), destination_(fs::weakly_canonical(fs::absolute(destination))) {
  if (!destination_.has_filename()) destination_ = destination_.parent_path();
  check_replaceable();
  fs::path parent = destination_.parent_path();
  while (!fs::exists(parent)) parent = parent.parent_path();
  folder_ = unused_name_in(parent);
  clean_up_on_signals();
  if (mkdir(folder_.c_str(), 0777) != 0) fail_on_file(name_, kAction, errno);
  folder_in_progress = folder_.c_str();
}

StagedBundle::~StagedBundle() {
  remove_flat_folder(folder_.c_str());
  folder_in_progress = nullptr;
}

// The manifest is searched and not parsed, so that a bundle that is damaged or of another format
// can still be replaced.
void StagedBundle::check_replaceable() const {
  const auto refuse = [&](const std::string& reason) {
    throw Error(Error::Kind::BadInput, cat("will not replace this: ", reason), name_.string());
  };
  if (!fs::exists(destination_)) return;
  if (!fs::is_directory(destination_)) refuse("it is a file, and not a bundle");
  if (fs::is_empty(destination_)) return;
  const fs::path manifest_path = destination_ / kManifestFile;
  const std::string manifest = fs::is_regular_file(manifest_path) ? read_file(manifest_path) : "";
  if (manifest.find("\"numerics\"") == manifest.npos) refuse("the folder is not a bundle");
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(destination_), {})) {
    const std::string name = path.filename().string();
    const bool own = name == kManifestFile || name == kConstantsFile || path.extension() == ".so" ||
                     path.extension() == ".ptx" || path.extension() == ".cubin";
    const bool listed = name == kManifestFile || manifest.find(quote(name)) != manifest.npos;
    if (!own || !listed || fs::is_directory(path)) {
      refuse(cat("the folder holds ", quote(name), ", which is not part of the bundle"));
    }
  }
}

void StagedBundle::swap_with_destination() const {
  const char* staged = folder_.c_str();
  const char* destination = destination_.c_str();
  if (renameat2(AT_FDCWD, staged, AT_FDCWD, destination, RENAME_EXCHANGE) == 0) return;
  if (errno != EINVAL && errno != ENOSYS) fail_on_file(name_, kAction, errno);

  // Some file systems, NFS among them, cannot exchange. There the name is free for a moment.
  const fs::path previous = unused_name_in(destination_.parent_path());
  if (rename(destination, previous.c_str()) != 0) fail_on_file(name_, kAction, errno);
  if (rename(staged, destination) != 0) {
    const int code = errno;
    rename(previous.c_str(), destination);
    fail_on_file(name_, kAction, code);
  }
  remove_flat_folder(previous.c_str());
}

bool StagedBundle::would_replace(const fs::path& path) const {
  const fs::path real = fs::weakly_canonical(fs::absolute(path));
  return std::ranges::mismatch(destination_, real).in1 == destination_.end();
}

void StagedBundle::commit() {
  for (const fs::path& file : fs::directory_iterator(folder_)) flush_to_disk(file, name_);
  check_replaceable();
  fs::create_directories(destination_.parent_path());
  if (rename(folder_.c_str(), destination_.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail_on_file(name_, kAction, errno);
  swap_with_destination();
}

}  // namespace detc::cli
