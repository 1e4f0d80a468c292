#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "console.h"

namespace detc::cli {

/// If standard error is a terminal, its last line says what is being done, and for how long. The
/// line is erased at the end. One may exist at a time.
class ConsoleWithProgress : public Console {
 public:
  ConsoleWithProgress();
  ConsoleWithProgress(const ConsoleWithProgress&) = delete;
  ConsoleWithProgress& operator=(const ConsoleWithProgress&) = delete;
  ~ConsoleWithProgress() override;

  void progress(std::string_view step, int64_t done, int64_t total) override;

  /// Erases the line, and keeps it away while the lock is held, so that a message stands alone.
  static std::unique_lock<std::mutex> pause();

 private:
  void tick();
  void draw() const;

  Stopwatch stopwatch_;
  std::string step_;
  int64_t done_ = 0;
  int64_t total_ = 1;
  bool finished_ = false;
  std::condition_variable wake_;
  std::thread ticker_;
};

}  // namespace detc::cli
