#pragma once

#include <chrono>
#include <cstdio>
#include <string>

#include "support/text.h"

// Results go to standard output, and messages to standard error.
namespace detc::cli {

enum class Level : uint8_t { Detail, Warning, Error };

void log(Level level, const std::string& message);
/// Lets `Level::Detail` through: `--verbose`.
void show_details();

template <class... Parts>
void warn(const Parts&... parts) {
  log(Level::Warning, cat("warning: ", parts...));
}

template <class... Parts>
void print(const Parts&... parts) {
  const std::string text = cat(parts...);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  /// Logs, as a detail, the time that `step` took, and starts again.
  void lap(const std::string& step);

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace detc::cli
