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

/// `write_file_atomically`, for contents that are in several places.
void write_parts_atomically(const std::filesystem::path& path,
                            std::span<const std::span<const std::byte>> parts);

}  // namespace detc
