#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "support/files.h"

// An output is made under a hidden name beside its destination, and renamed once it is whole.
namespace detc {

/// A new, empty, hidden file or folder of files, which is removed unless it has been renamed.
/// It is locked while its process lives. One that is not was left by a kill or a power cut, and
/// goes when the next is made in the same folder.
class Temporary {
 public:
  enum class Kind : uint8_t { File, Folder };

  /// Errors have `output` as their origin.
  Temporary(Kind kind, const std::filesystem::path& parent, const std::filesystem::path& output);
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  const std::filesystem::path& path() const { return path_; }
  const Descriptor& descriptor() const { return *descriptor_; }

 private:
  std::filesystem::path path_;
  std::optional<Descriptor> descriptor_;
};

/// Removes this process's temporaries. A signal handler may call it.
void remove_temporaries();

/// Removes a file, or a folder that holds only files, as far as it can.
void remove_flat(const char* path);

/// The absolute path of what a write to `path` would make or replace: links are followed, even to
/// nothing.
std::filesystem::path real_path(const std::filesystem::path& path);

/// The descriptor of this process that `path` names: 1 for "/dev/stdout", 3 for "/dev/fd/3".
std::optional<int> named_descriptor(const std::filesystem::path& path);

/// Whether it is a device, a pipe or a descriptor. Those are written into, and never replaced.
bool is_stream(const std::filesystem::path& path);

/// Adds `text` to the end of the file, which need not exist, or after an error adds nothing.
void append_to_file(const std::filesystem::path& path, std::string_view text);

/// `write_file_atomically`, for contents that are in several places.
void write_parts_atomically(const std::filesystem::path& path,
                            std::span<const std::span<const std::byte>> parts);

}  // namespace detc
