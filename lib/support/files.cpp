#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include "support/error.h"

namespace detc {
namespace {

namespace fs = std::filesystem;

constexpr int kCreate = O_WRONLY | O_CREAT | O_CLOEXEC;

bool user_can_mend(int code) {
  constexpr int kCodes[] = {ENOENT, EACCES,       EPERM, EISDIR, ENOTDIR,
                            ELOOP,  ENAMETOOLONG, EROFS, EEXIST, ENOTEMPTY};
  return std::ranges::find(kCodes, code) != std::end(kCodes);
}

}  // namespace

void fail_on_file(const fs::path& path, std::string_view action, int code) {
  throw Error(user_can_mend(code) ? Error::Kind::BadInput : Error::Kind::System,
              cat("cannot ", action, ": ", std::generic_category().message(code)), path.string());
}

Descriptor::Descriptor(int number, const fs::path& path, std::string_view action)
    : number_(number) {
  if (number < 0) fail_on_file(path, action, errno);
  path_ = path;
}

Descriptor::~Descriptor() { close(number_); }

void Descriptor::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_on_file(path_, "write the file", errno);
    if (written > 0) bytes = bytes.subspan(written);
  }
}

MappedFile::MappedFile(const fs::path& path) {
  // O_NONBLOCK, so that a pipe is refused and not waited for.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path,
                        "read the file");
  struct stat status{};
  if (fstat(file.number(), &status) != 0) fail_on_file(path, "read the file", errno);
  if (S_ISDIR(status.st_mode)) fail_on_file(path, "read the file", EISDIR);
  if (!S_ISREG(status.st_mode)) {
    throw Error(Error::Kind::BadInput, "cannot map the file: it is a pipe or a device",
                path.string());
  }
  if (status.st_size == 0) return;
  void* data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (data == MAP_FAILED) fail_on_file(path, "map the file", errno);
  bytes_ = {static_cast<const std::byte*>(data), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

std::shared_ptr<const MappedFile> map_file(const fs::path& path) {
  return std::make_shared<const MappedFile>(path);
}

std::string read_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path, "read the file");
  std::string text;
  char block[16384];
  while (const ssize_t count = read(file.number(), block, sizeof block)) {
    if (count < 0 && errno != EINTR) fail_on_file(path, "read the file", errno);
    if (count > 0) text.append(block, count);
  }
  return text;
}

void write_file(const fs::path& path, std::span<const std::byte> bytes) {
  Descriptor(open(path.c_str(), kCreate | O_TRUNC, 0666), path, "write the file").write(bytes);
}

void write_file_atomically(const fs::path& path, std::span<const std::byte> bytes) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return write_file(path, bytes);

  std::error_code error;
  const fs::path target = exists ? fs::canonical(path, error) : path;
  if (error) fail_on_file(path, "write the file", error.value());
  const fs::path temporary = target.parent_path() / cat(".detc-", std::random_device()(), ".tmp");
  const Descriptor file(open(temporary.c_str(), kCreate | O_EXCL, 0666), path, "write the file");
  try {
    if (exists) fchmod(file.number(), old.st_mode & 0777);
    file.write(bytes);
    if (fsync(file.number()) != 0 || rename(temporary.c_str(), target.c_str()) != 0) {
      fail_on_file(path, "write the file", errno);
    }
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace detc
