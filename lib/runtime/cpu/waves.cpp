#include "runtime/cpu/waves.h"

#include <algorithm>

namespace detc::cpu {
namespace {

/// With this many tasks per thread, a launch leaves no thread idle for long.
constexpr int64_t kPlentyOfTasks = 8;
/// The microseconds that other threads must take off the caller, to pay for calling them.
constexpr double kWorthSharing = 4;

double microseconds_on_one_thread(const Plan& plan, const Launch& launch) {
  constexpr double kFlopsPerMicrosecond = 50e3, kBytesPerMicrosecond = 20e3;
  double bytes = 0;
  for (const Argument& argument : launch.arguments) {
    bytes += double(plan.buffers[argument.buffer].bytes);
  }
  return std::max(double(launch.flops) / kFlopsPerMicrosecond, bytes / kBytesPerMicrosecond);
}

/// The launches by the length of the longest chain that ends in them.
std::vector<Wave> find_levels(const Plan& plan) {
  std::vector<Wave> levels;
  std::vector<size_t> stream_ends(plan.streams), launch_ends;
  for (const Launch& launch : plan.launches) {
    size_t level = stream_ends[launch.stream];
    for (const int64_t wait : launch.waits) level = std::max(level, launch_ends[wait]);
    if (level == levels.size()) levels.emplace_back();
    levels[level].push_back(launch_ends.size());
    launch_ends.push_back(stream_ends[launch.stream] = level + 1);
  }
  return levels;
}

/// Those of a level's launches that should share a wave.
Wave choose_sharers(const Plan& plan, Wave level, int threads) {
  std::erase_if(level,
                [&](size_t i) { return plan.launches[i].tasks >= kPlentyOfTasks * threads; });
  double total = 0, longest = 0;
  for (const size_t index : level) {
    const double time = microseconds_on_one_thread(plan, plan.launches[index]);
    total += time;
    longest = std::max(longest, time);
  }
  return threads > 1 && total - longest >= kWorthSharing ? level : Wave();
}

}  // namespace

std::vector<Wave> find_waves(const Plan& plan, int threads) {
  std::vector<Wave> waves;
  for (const Wave& level : find_levels(plan)) {
    const Wave sharers = choose_sharers(plan, level, threads);
    if (!sharers.empty()) waves.push_back(sharers);
    for (const size_t index : level) {
      if (!std::ranges::binary_search(sharers, index)) waves.push_back({index});
    }
  }
  if (waves.size() == plan.launches.size()) std::ranges::sort(waves);
  return waves;
}

void Job::clear() {
  parts_.clear();
  tasks_ = 0;
}

void Job::add(CpuKernel kernel, void* const* arguments, int64_t tasks) {
  parts_.push_back({kernel, arguments, tasks});
  tasks_ += tasks;
}

void Job::run(void* const* job, int64_t first, int64_t last, void* scratch) {
  const Job& self = *static_cast<const Job*>(job[0]);
  const int64_t parts = std::ssize(self.parts_);
  for (int64_t i = 0; i < parts; ++i) {
    const Part& part = self.parts_[i];
    // Staggered, so that launches of one task each land on different threads.
    const int64_t phase = i * self.tasks_ / parts;
    const int64_t own_first = (first * part.tasks + phase) / self.tasks_;
    const int64_t own_last = (last * part.tasks + phase) / self.tasks_;
    if (own_first < own_last) part.kernel(part.arguments, own_first, own_last, scratch);
  }
}

}  // namespace detc::cpu
