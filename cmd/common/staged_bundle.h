#pragma once

#include <filesystem>

namespace detc::cli {

/// An empty folder that becomes the bundle at `destination` in one step, or else disappears, also
/// if a signal ends the process. One may exist at a time.
class StagedBundle {
 public:
  /// Fails unless `destination` is free, an empty folder, or a bundle and nothing more.
  explicit StagedBundle(const std::filesystem::path& destination);
  StagedBundle(const StagedBundle&) = delete;
  StagedBundle& operator=(const StagedBundle&) = delete;
  ~StagedBundle();

  const std::filesystem::path& folder() const { return folder_; }
  /// Whether `path` is the destination or lies inside it.
  bool would_replace(const std::filesystem::path& path) const;
  void commit();

 private:
  void check_replaceable() const;
  void swap_with_destination() const;

  std::filesystem::path name_;  ///< The destination as the user wrote it.
  std::filesystem::path destination_;
  std::filesystem::path folder_;
};

}  // namespace detc::cli
