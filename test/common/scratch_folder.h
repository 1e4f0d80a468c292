#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/files.h"

namespace detc {

/// A new, empty folder, which is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "detc-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail_on_file(name, "create the folder", errno);
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace detc
