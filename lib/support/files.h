#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

// Every failure here is an `Error` whose origin is the path. A wrong path or a missing permission
// is bad input; a full disk or a failing device is a fault of the system.
namespace detc {

/// A whole file, read-only and aligned to a page.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

 private:
  std::span<const std::byte> bytes_;
};

/// Maps a regular file. Callers that hold the same file at once share one mapping, so its pages
/// count once and its tensors have one address.
std::shared_ptr<const MappedFile> map_file(const std::filesystem::path& path);

/// Reads a file or a pipe to its end.
std::string read_file(const std::filesystem::path& path);

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);
inline void write_file(const std::filesystem::path& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

/// Leaves the old file or the whole new one, whatever happens. It keeps the old file's
/// permissions, follows a symbolic link, and writes straight into a device or a pipe.
void write_file_atomically(const std::filesystem::path& path, std::span<const std::byte> bytes);
inline void write_file_atomically(const std::filesystem::path& path, std::string_view text) {
  write_file_atomically(path, std::as_bytes(std::span(text)));
}

/// Throws "cannot <action>: <what `code`, an `errno` value, means>".
[[noreturn]] void fail_on_file(const std::filesystem::path& path, std::string_view action,
                               int code);

/// Owns a file descriptor.
class Descriptor {
 public:
  /// `path` names the file in errors. A negative `number` throws "cannot <action>" with `errno`.
  Descriptor(int number, const std::filesystem::path& path, std::string_view action);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  void write(std::span<const std::byte> bytes) const;

 private:
  int number_;
  std::filesystem::path path_;
};

}  // namespace detc
