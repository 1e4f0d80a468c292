#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "bundle/manifest.h"
#include "support/files.h"

namespace detc::runtime {

/// A bundle whose manifest and files have been checked. Many threads may use it at once.
class Bundle {
 public:
  explicit Bundle(std::filesystem::path folder, bool hash_constants = true);

  const std::filesystem::path& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }
  std::span<const std::byte> constants() const;
  /// One of those that the manifest hashes.
  const MappedFile& file(const std::string& name) const { return *files_.at(name); }
  const MappedFile& code(const std::string& target) const;
  /// The file of `code(target)`, for a message.
  std::string code_path(const std::string& target) const;
  /// The names of the targets, for a message.
  std::string target_list() const;

  /// The smallest variant in which each of `dims` is at least as large, or can be set so.
  size_t smallest_variant(const DimValues& dims) const;

  /// What the bundle's contexts share, such as its code loaded on one device. `make` is called the
  /// first time that `key` is asked for.
  template <class T>
  std::shared_ptr<T> shared(const std::string& key,
                            const std::function<std::shared_ptr<T>()>& make) const {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<void>& entry = shared_[key];
    if (!entry) entry = make();
    return std::static_pointer_cast<T>(entry);
  }

 private:
  std::filesystem::path folder_;
  Manifest manifest_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<void>> shared_;
};

/// The text of the manifest in `folder`.
std::string read_manifest_text(const std::filesystem::path& folder);

/// The origin of a fault at `json_path`, which may be empty, in the manifest in `folder`.
std::string manifest_origin(const std::filesystem::path& folder, const std::string& json_path);

/// The checked manifest in `folder`. It reads no other file.
Manifest read_manifest(const std::filesystem::path& folder);

/// Throws unless `file`, read from `path`, has the SHA-256 `hash`.
void check_file_hash(const std::filesystem::path& path, const MappedFile& file,
                     const std::string& hash);

}  // namespace detc::runtime
