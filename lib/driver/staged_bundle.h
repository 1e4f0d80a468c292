#pragma once

#include <filesystem>

#include "messages/sink.h"
#include "support/staging.h"

namespace detc::driver {

/// An empty folder that becomes the bundle at `destination` in one step, or else disappears.
class StagedBundle {
 public:
  /// Fails unless `destination` is free, an empty folder, or a bundle and nothing more.
  explicit StagedBundle(const std::filesystem::path& destination);

  const std::filesystem::path& folder() const { return staged_.path(); }
  void commit(MessageSink& sink);

 private:
  void swap_with_destination() const;

  std::filesystem::path name_;  ///< The destination as the user wrote it.
  std::filesystem::path destination_;
  Temporary staged_;
};

}  // namespace detc::driver
