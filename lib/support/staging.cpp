#include "support/staging.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <random>

#include "support/error.h"

namespace detc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".detc-";
constexpr std::string_view kSuffix = ".tmp";
constexpr const char* kWriteFile = "write the file";

/// The paths of temporaries. More than fit here are left to the next process, as after a kill.
std::atomic<const char*> in_progress[8];

void replace_in_progress(const char* old_path, const char* new_path) {
  for (std::atomic<const char*>& slot : in_progress) {
    const char* expected = old_path;
    if (slot.compare_exchange_strong(expected, new_path)) return;
  }
}

bool is_temporary(std::string_view name) {
  return name.starts_with(kPrefix) && name.ends_with(kSuffix) &&
         name.find_first_not_of("0123456789", kPrefix.size()) == name.size() - kSuffix.size();
}

void remove_abandoned(const fs::path& parent) {
  std::error_code unreadable;
  for (fs::directory_iterator entry(parent, unreadable); entry != fs::directory_iterator();
       entry.increment(unreadable)) {
    if (!is_temporary(entry->path().filename().native())) continue;
    const int held = open(entry->path().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (held < 0) continue;
    if (flock(held, LOCK_EX | LOCK_NB) == 0) remove_flat(entry->path().c_str());
    close(held);
  }
}

/// A negative number, with `errno`, if it cannot be made.
int create(Temporary::Kind kind, const char* path) {
  if (kind == Temporary::Kind::File) {
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  while (mkdir(path, 0777) == 0) {
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 || errno != ENOENT) return folder;
  }
  return -1;
}

/// A link in such a folder leads to an open file, whatever path it shows.
bool is_in_descriptor_folder(const fs::path& path) {
  std::error_code absent;
  return fs::equivalent(path.parent_path(), "/proc/self/fd", absent);
}

/// Follows the last part of `path` for as long as it is a link.
fs::path follow_links(const fs::path& path) {
  constexpr int kMaxLinks = 40;
  if (path.empty()) fail_on_file(path, kWriteFile, ENOENT);
  fs::path end = fs::absolute(path);
  std::error_code absent;
  for (int links = 0; fs::is_symlink(end, absent) && !is_in_descriptor_folder(end); ++links) {
    if (links == kMaxLinks) fail_on_file(path, kWriteFile, ELOOP);
    end = end.parent_path() / fs::read_symlink(end);
  }
  return end;
}

/// A descriptor is shared and not opened anew, so that writes follow what it has been given.
Descriptor open_stream(const fs::path& path) {
  std::fflush(nullptr);
  const std::optional<int> number = named_descriptor(path);
  return {number ? fcntl(*number, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_WRONLY | O_CLOEXEC),
          path, kWriteFile};
}

}  // namespace

fs::path real_path(const fs::path& path) {
  fs::path end = follow_links(path);
  std::error_code unreadable;
  const fs::path real = fs::weakly_canonical(end, unreadable);
  if (unreadable) return end;
  return real.has_filename() ? real : real.parent_path();
}

std::optional<int> named_descriptor(const fs::path& path) {
  const fs::path end = follow_links(path);
  const std::string name = end.filename();
  int number = 0;
  const auto [rest, status] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (status != std::errc() || *rest != '\0' || !is_in_descriptor_folder(end)) return std::nullopt;
  return number;
}

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || named_descriptor(path);
}

void append_to_file(const fs::path& path, std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  if (is_stream(path)) return open_stream(path).write(bytes);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), path,
                        kWriteFile);
  flock(file.number(), LOCK_EX);
  const off_t size = lseek(file.number(), 0, SEEK_END);
  try {
    file.write(bytes);
  } catch (const Error&) {
    [[maybe_unused]] const int status = ftruncate(file.number(), size);
    throw;
  }
}

Temporary::Temporary(Kind kind, const fs::path& parent, const fs::path& output)
    : path_(parent / cat(kPrefix, std::random_device()(), kSuffix)) {
  remove_abandoned(parent);
  replace_in_progress(nullptr, path_.c_str());
  try {
    // Until it is locked, another process may remove it as abandoned.
    do {
      descriptor_.emplace(create(kind, path_.c_str()), output,
                          kind == Kind::File ? kWriteFile : "write the folder");
      // Where the file system has no such lock, nothing is ever taken for abandoned either.
      flock(descriptor_->number(), LOCK_EX);
    } while (access(path_.c_str(), F_OK) != 0 && errno == ENOENT);
  } catch (...) {
    replace_in_progress(path_.c_str(), nullptr);
    throw;
  }
}

Temporary::~Temporary() {
  remove_flat(path_.c_str());
  replace_in_progress(path_.c_str(), nullptr);
}

void remove_temporaries() {
  for (const char* path : in_progress) {
    if (path != nullptr) remove_flat(path);
  }
}

// With system calls alone, as a signal handler needs.
void remove_flat(const char* path) {
  const int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) {
    unlink(path);
    return;
  }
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

void write_parts_atomically(const fs::path& path,
                            std::span<const std::span<const std::byte>> parts) {
  const auto write_parts = [&](const Descriptor& file) {
    for (const std::span<const std::byte> part : parts) file.write(part);
  };
  if (is_stream(path)) return write_parts(open_stream(path));
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) fail_on_file(path, kWriteFile, EISDIR);

  const fs::path target = follow_links(path);
  const Temporary temporary(Temporary::Kind::File, target.parent_path(), path);
  const Descriptor& file = temporary.descriptor();
  if (exists) fchmod(file.number(), old.st_mode & 0777);
  write_parts(file);
  if (fsync(file.number()) != 0 || rename(temporary.path().c_str(), target.c_str()) != 0) {
    fail_on_file(path, kWriteFile, errno);
  }
}

void write_file_atomically(const fs::path& path, std::span<const std::byte> bytes) {
  write_parts_atomically(path, {&bytes, 1});
}

}  // namespace detc
