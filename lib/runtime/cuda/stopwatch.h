#pragma once

#include <vector>

#include "runtime/cuda/gpu.h"

namespace detc::cuda {

/// Adds up the seconds that a stream spends on each of several things, with a bounded number of
/// events: when they run out, it waits for the stream. The GPU's context must be current.
class Stopwatch {
 public:
  /// It waits after every `laps` calls of `time`.
  Stopwatch(const Gpu& gpu, CUstream_st* stream, size_t things, size_t laps)
      : stream_(stream), marks_(laps + 1), seconds_(things) {
    for (Event& mark : marks_) mark = make_event(gpu, kEventDefault);
  }

  /// Charges `thing` with what `fill` puts on the stream, and with any idle time since the last
  /// call, unless `collect` came between.
  template <class Fill>
  void time(size_t thing, Fill fill) {
    if (laps_.size() + 1 == marks_.size()) collect();
    if (laps_.empty()) mark();
    fill();
    laps_.push_back(thing);
    mark();
  }

  /// Waits for all that has been timed, and gives each thing's seconds so far.
  const std::vector<double>& collect() {
    if (laps_.empty()) return seconds_;
    check(driver().cuEventSynchronize(marks_[laps_.size()].get()), "complete the run on the GPU");
    for (size_t lap = 0; lap < laps_.size(); ++lap) {
      float milliseconds = 0;
      check(driver().cuEventElapsedTime(&milliseconds, marks_[lap].get(), marks_[lap + 1].get()),
            "time the GPU");
      seconds_[laps_[lap]] += milliseconds / 1e3;
    }
    laps_.clear();
    return seconds_;
  }

 private:
  void mark() {
    check(driver().cuEventRecord(marks_[laps_.size()].get(), stream_), "time the GPU");
  }

  CUstream_st* stream_;
  std::vector<Event> marks_;
  std::vector<size_t> laps_;  ///< The thing between each two marks.
  std::vector<double> seconds_;
};

}  // namespace detc::cuda
