#pragma once

#include <span>
#include <vector>

#include "bundle/manifest.h"
#include "runtime/arguments.h"

namespace detc::cpu {

/// Launches, by their numbers, that nothing orders, and that the threads run as one job.
using Wave = std::span<const size_t>;

/// Every launch that has tasks, once, in an order that the plan's streams and waits allow. Launches
/// share a wave if they have too few tasks to keep the threads busy alone, and work enough to pay
/// for sharing. If none do, the order is the listed one.
class Waves {
 public:
  Waves(const Variant& variant, const Plan& plan, int threads);

  /// Chooses the waves for these sizes, which `arguments` has taken. Allocates nothing.
  void arrange(const runtime::ArgumentTable& arguments, const runtime::Sizes& sizes);
  std::span<const Wave> all() const { return waves_; }

 private:
  void sort_by_level(const runtime::ArgumentTable& arguments);
  void add_level(std::span<size_t> level, const runtime::ArgumentTable& arguments,
                 const runtime::Sizes& sizes);
  double microseconds_on_one_thread(size_t index, int64_t tasks, const runtime::Sizes& sizes) const;

  const Variant* variant_;
  const Plan* plan_;
  int threads_;
  /// The length of the longest chain of launches with tasks that ends in each launch or stream.
  std::vector<size_t> levels_, stream_levels_;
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
