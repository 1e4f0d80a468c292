#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/text.h"

namespace detc {

/// Gets what the library has to say besides results and errors, since it prints nothing itself.
/// Every call is made on the caller's thread. This class drops them all: override those you want.
class MessageSink {
 public:
  virtual ~MessageSink() = default;

  /// Something that is legal, but probably not meant.
  virtual void warning(const std::string& /*message*/) {}
  /// Something to know about a result that is as it was asked for.
  virtual void note(const std::string& /*message*/) {}
  /// What was done, and how long it took.
  virtual void detail(const std::string& /*message*/) {}
  /// What is being done, and how many of its `total` parts are finished.
  virtual void progress(std::string_view /*step*/, int64_t /*done*/, int64_t /*total*/) {}
  /// Whole lines on how a comparison came out. The call's result says the same, but these come at
  /// once, so that a later error, such as a full disk, does not hide them.
  virtual void findings(const std::string& /*lines*/) {}

  template <class... Parts>
  void warn(const Parts&... parts) {
    warning(cat(parts...));
  }
};

class Stopwatch {
 public:
  /// As if it had been started `seconds` ago.
  explicit Stopwatch(double seconds = 0) : head_start_(seconds) {}

  double seconds() const;
  /// Tells `sink`, as a detail, the time that `step` took, and starts again.
  void lap(MessageSink& sink, const std::string& step);

 private:
  using Clock = std::chrono::steady_clock;

  double head_start_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace detc
