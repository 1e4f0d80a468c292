#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>
#include <tuple>

#include "support/error.h"
#include "support/printable.h"

namespace detc {
namespace {

namespace fs = std::filesystem;

/// A pipe or a device may never end.
constexpr size_t kMaxStreamBytes = size_t{256} << 20;

bool user_can_mend(int code) {
  constexpr int kCodes[] = {ENOENT, EACCES,       EPERM, EISDIR, ENOTDIR,
                            ELOOP,  ENAMETOOLONG, EROFS, EEXIST, ENOTEMPTY};
  return std::ranges::find(kCodes, code) != std::end(kCodes);
}

}  // namespace

void fail_on_file(const fs::path& path, std::string_view action, int code) {
  throw Error(user_can_mend(code) ? Error::Kind::BadInput : Error::Kind::System,
              cat("cannot ", action, ": ", std::generic_category().message(code)),
              printable(path.native()));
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
                printable(path.native()));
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
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) fail_on_file(path, "read the file", errno);
  using Key = std::tuple<std::string, dev_t, ino_t, off_t>;
  static std::mutex mutex;
  static std::map<Key, std::weak_ptr<const MappedFile>> mappings;
  const std::lock_guard lock(mutex);
  const Key key{path.string(), status.st_dev, status.st_ino, status.st_size};
  if (auto file = mappings[key].lock()) return file;
  std::erase_if(mappings, [](const auto& entry) { return entry.second.expired(); });
  auto file = std::make_shared<const MappedFile>(path);
  mappings[key] = file;
  return file;
}

std::string read_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path, "read the file");
  struct stat status{};
  const bool is_stream = fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode);
  std::string text;
  char block[16384];
  while (const ssize_t count = read(file.number(), block, sizeof block)) {
    if (count < 0 && errno != EINTR) fail_on_file(path, "read the file", errno);
    if (count > 0) text.append(block, count);
    if (is_stream && text.size() > kMaxStreamBytes) {
      throw Error(Error::Kind::BadInput,
                  cat("a pipe or a device may give at most ", kMaxStreamBytes >> 20, " MiB"),
                  printable(path.native()));
    }
  }
  return text;
}

void write_file(const fs::path& path, std::span<const std::byte> bytes) {
  Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), path,
             "write the file")
      .write(bytes);
}

}  // namespace detc
