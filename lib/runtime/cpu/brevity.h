#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace detc::cpu {

/// Decides whether a launch that a loop repeats is too brief to hand to other threads, as the few
/// tasks that update some scalars are. An estimate proposes that, and a clock has the last word,
/// because the manifest does not show all of a kernel's work. No choice changes a bit.
template <class Clock = std::chrono::steady_clock>
class Brevity {
 public:
  /// Calls `run` and returns true, if this thread should run the launch alone.
  /// `estimate` gives its microseconds, and is asked when `tasks` has changed.
  template <class Estimate, class Run>
  bool runs_alone(int64_t tasks, Estimate estimate, Run run) {
    if (tasks != tasks_) {
      tasks_ = tasks;
      looks_brief_ = tasks <= kMostTasks && estimate() < kBriefMicroseconds;
    }
    if (!looks_brief_) return false;
    if (shared_left_ > 0) {
      --shared_left_;
      return false;
    }
    if (untimed_left_ > 0) {
      --untimed_left_;
      run();
    } else {
      const auto start = Clock::now();
      run();
      judge(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    }
    return true;
  }

 private:
  /// About what it costs to deal out tasks to spinning threads, and to collect them.
  static constexpr double kBriefMicroseconds = 1;
  static constexpr int64_t kMostTasks = 64;
  static constexpr int64_t kTurnsPerTiming = 64;

  /// One slow turn may be a cold cache or an interrupt, so it is tried again. After two, the launch
  /// is shared for so long that the next trial is lost in the noise.
  void judge(double microseconds) {
    if (microseconds < 2 * kBriefMicroseconds) {
      untimed_left_ = kTurnsPerTiming - 1;
      last_slow_ = 0;
    } else {
      shared_left_ = kTurnsPerTiming * static_cast<int64_t>(std::min(microseconds, last_slow_));
      last_slow_ = microseconds;
    }
  }

  int64_t tasks_ = 0;
  bool looks_brief_ = false;
  int64_t shared_left_ = 0, untimed_left_ = 0;
  double last_slow_ = 0;  ///< 0 unless the last turn that was timed was slow.
};

}  // namespace detc::cpu
