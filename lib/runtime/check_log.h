#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "bundle/manifest.h"

namespace detc::runtime {

/// The memory in which a context's runs record their checks, on either device. Each variant has a
/// part of its own, so a failure outlasts a change of variant.
class CheckLog {
 public:
  explicit CheckLog(const Manifest& manifest);

  size_t bytes() const { return bytes_; }
  /// Where the `checks` buffer of `variant` starts. It is aligned as every buffer is.
  size_t offset(size_t variant) const { return parts_[variant].offset; }
  /// Takes `bytes()` bytes that the host can reach, and clears them.
  void attach(std::byte* memory);

  void note_run(size_t variant) { parts_[variant].ran = true; }
  /// From now on the caller may run `variant` at any time, without saying so.
  void note_capture(size_t variant) { parts_[variant].captured = true; }

  // No run may be in flight during these two.
  void clear();
  /// If a check has failed, clears the log and throws its message. Otherwise it allocates nothing.
  void report();

 private:
  struct Part {
    const std::vector<CheckSpec>* checks;
    size_t offset;
    bool ran = false;
    bool captured = false;
  };

  std::vector<Part> parts_;
  size_t bytes_ = 0;
  std::byte* memory_ = nullptr;
};

}  // namespace detc::runtime
