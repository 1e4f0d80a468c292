#pragma once

#include <span>
#include <vector>

#include "bundle/manifest.h"
#include "runtime/arguments.h"
#include "runtime/cpu/launch_work.h"

namespace detc::cpu {

/// Launches, by their numbers, that nothing orders, and that the threads run as one job.
using Wave = std::span<const size_t>;

/// Every launch of a stage that has tasks, once, in an order that the plan's streams and waits
/// allow. Launches share a wave if they have too few tasks to keep the threads busy alone, and work
/// enough to pay for sharing. If none do, the order is the listed one. If none could at any sizes,
/// that order is final, and has the launches without tasks too.
class Waves {
 public:
  Waves(const runtime::ArgumentTable& arguments, size_t stage, int threads);
  Waves(Waves&&) = default;

  /// For the stage's present arguments. Allocates nothing.
  std::span<const Wave> current() {
    if (may_share_ && changes_seen_ != arguments_.changes(stage_)) review();
    return waves_;
  }

 private:
  /// A launch of the stage.
  struct Member {
    LaunchWork work;
    /// The length of the longest chain of launches with tasks that ends in it.
    size_t level = 0;
    /// What the waves were chosen for: its tasks, and the part that it does of its most work.
    int64_t tasks = 0;
    double share = 1;
  };

  Member& member(size_t index) { return members_[index - first_]; }
  void review();
  void arrange();
  void sort_by_level();
  void add_level(std::span<size_t> level);

  const runtime::ArgumentTable& arguments_;
  size_t stage_;
  size_t first_;
  int threads_;
  bool may_share_ = false;
  uint64_t changes_seen_ = 0;
  std::vector<Member> members_;
  std::vector<size_t> stream_levels_;
  std::vector<size_t> order_;
  std::vector<Wave> waves_;  ///< Parts of `order_`.
};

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
