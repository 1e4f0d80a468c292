#pragma once

#include <vector>

#include "bundle/manifest.h"

namespace detc::cpu {

/// Launches, by their numbers, that nothing orders, and that the threads run as one job.
using Wave = std::vector<size_t>;

/// Every launch once, in an order that the plan's streams and waits allow. Launches share a wave
/// if they have too few tasks to keep `threads` busy alone, and work enough to pay for sharing.
/// If none do, the order is the listed one.
std::vector<Wave> find_waves(const Plan& plan, int threads);

/// The tasks of a wave's launches, numbered as one launch's. Each launch's are spread evenly over
/// the whole range, so that equal parts of it are about equal work.
class Job {
 public:
  void clear();
  /// Allocates only past the room that `reserve` made.
  void add(CpuKernel kernel, void* const* arguments, int64_t tasks);
  void reserve(size_t launches) { parts_.reserve(launches); }

  int64_t tasks() const { return tasks_; }
  /// A `CpuKernel` whose one argument is the Job.
  static void run(void* const* job, int64_t first, int64_t last, void* scratch);

 private:
  struct Part {
    CpuKernel kernel;
    void* const* arguments;
    int64_t tasks;
  };

  std::vector<Part> parts_;
  int64_t tasks_ = 0;
};

}  // namespace detc::cpu
