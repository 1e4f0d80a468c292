#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backend/emit/frame.h"

namespace detc {

/// One launch of a kernel.
struct Step {
  /// With none, it is not launched.
  Size tasks = 1;
  std::function<void(Frame&)> emit;
  /// GPUs only: see `KernelSignature`.
  int threads = 1;
  int resident_blocks = 1;
  /// It runs only at the sizes that meet all of these.
  std::vector<Condition> when;
  /// Unless null, its frame has this form of the kernel, which shows what `when` implies.
  std::shared_ptr<const Kernel> kernel;
  /// Unless empty, it starts the name of its function in place of the schedule's.
  std::string name;

  /// `tasks` where it runs, and else 0.
  Size launched_tasks() const;
};

/// How a target runs a kernel. It may refer to the kernel.
struct Schedule {
  /// Starts the names of its functions.
  std::string name;
  /// Each sees all that the ones before it wrote.
  std::vector<Step> steps;
  /// Memory that the steps share, not initialised. It suffices at any sizes.
  int64_t workspace_bytes = 0;
};

/// Chooses between two schedules by the sizes of each run, as between a tiling for few rows and one
/// for many. One that no sizes can choose is not made. Each costs compile time, so use few.
Schedule by_size(const Condition& condition, const std::function<Schedule()>& then,
                 const std::function<Schedule()>& otherwise);

}  // namespace detc
