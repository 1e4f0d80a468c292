#include "runtime/cpu/waves.h"

#include <algorithm>
#include <functional>

namespace detc::cpu {
namespace {

using runtime::ArgumentTable;
using runtime::Sizes;

/// With this many tasks per thread, a launch leaves no thread idle for long.
constexpr int64_t kPlentyOfTasks = 8;
/// The microseconds that other threads must take off the caller, to pay for calling them.
constexpr double kWorthSharing = 4;

}  // namespace

Waves::Waves(const Variant& variant, const Plan& plan, int threads)
    : variant_(&variant),
      plan_(&plan),
      threads_(threads),
      levels_(plan.launches.size()),
      stream_levels_(plan.streams),
      order_(plan.launches.size()),
      waves_(plan.launches.size()) {}

void Waves::arrange(const ArgumentTable& arguments, const Sizes& sizes) {
  order_.clear();
  waves_.clear();
  for (size_t index = 0; index < levels_.size(); ++index) {
    if (arguments.tasks(index) > 0) order_.push_back(index);
  }
  if (threads_ > 1 && plan_->streams > 1) {
    sort_by_level(arguments);
    for (auto first = order_.begin(); first != order_.end();) {
      const auto last = std::find_if(
          first, order_.end(), [&](size_t index) { return levels_[index] != levels_[*first]; });
      add_level({first, last}, arguments, sizes);
      first = last;
    }
    if (waves_.size() < order_.size()) return;
    std::ranges::sort(order_);
    waves_.clear();
  }
  for (const size_t& index : order_) waves_.emplace_back(&index, 1);
}

void Waves::sort_by_level(const ArgumentTable& arguments) {
  std::ranges::fill(stream_levels_, 0);
  for (size_t index = 0; index < levels_.size(); ++index) {
    const Launch& launch = plan_->launches[index];
    size_t& level = stream_levels_[launch.stream];
    for (const int64_t wait : launch.waits) level = std::max(level, levels_[wait]);
    if (arguments.tasks(index) > 0) ++level;
    levels_[index] = level;
  }
  std::ranges::sort(order_, {}, [&](size_t index) { return std::pair(levels_[index], index); });
}

void Waves::add_level(std::span<size_t> level, const ArgumentTable& arguments, const Sizes& sizes) {
  const auto has_plenty = [&](size_t index) {
    return arguments.tasks(index) >= kPlentyOfTasks * threads_;
  };
  size_t sharers = std::ranges::count_if(level, std::not_fn(has_plenty));
  double total = 0, longest = 0;
  for (const size_t index : level) {
    if (sharers < 2 || has_plenty(index)) continue;
    const double time = microseconds_on_one_thread(index, arguments.tasks(index), sizes);
    total += time;
    longest = std::max(longest, time);
  }
  if (total - longest >= kWorthSharing) {
    std::ranges::sort(level, {}, [&](size_t index) { return std::pair(has_plenty(index), index); });
    waves_.emplace_back(level.first(sharers));
  } else {
    sharers = 0;
  }
  for (const size_t& index : level.subspan(sharers)) waves_.emplace_back(&index, 1);
}

double Waves::microseconds_on_one_thread(size_t index, int64_t tasks, const Sizes& sizes) const {
  constexpr double kFlopsPerMicrosecond = 50e3, kBytesPerMicrosecond = 20e3;
  const Launch& launch = plan_->launches[index];
  // The manifest has the work at the bounds. Most work grows with each size that its kernel is
  // given, and every task but the last is about full.
  double share = 1;
  for (const std::string& name : launch.sizes) {
    share *= double(sizes.get(name)) / std::max(double(variant_->ranges.at(name).high), 1.0);
  }
  if (launch.task_formula) share = std::max(share, double(tasks - 1) / double(launch.tasks));
  double bytes = 0;
  for (const Argument& argument : launch.arguments) {
    const Buffer& buffer = plan_->buffers[argument.buffer];
    bytes += double(buffer.bytes) * (buffer.space == Space::Constant ? 1 : share);
  }
  return std::max(double(launch.flops) * share / kFlopsPerMicrosecond,
                  bytes / kBytesPerMicrosecond);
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
