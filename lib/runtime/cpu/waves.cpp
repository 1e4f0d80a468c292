#include "runtime/cpu/waves.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace detc::cpu {
namespace {

using runtime::ArgumentTable;

/// With this many tasks per thread, a launch leaves no thread idle for long.
constexpr int64_t kPlentyOfTasks = 8;
/// The microseconds that other threads must take off the caller, to pay for calling them.
constexpr double kWorthSharing = 4;

/// Whether neither is more than twice the other, which 0 is only of itself.
bool is_near(double a, double b) { return a <= 2 * b && b <= 2 * a; }

}  // namespace

Waves::Waves(const ArgumentTable& arguments, size_t stage, int threads)
    : arguments_(arguments),
      stage_(stage),
      first_(arguments.outline().stages()[stage].first),
      threads_(threads) {
  const Plan& plan = arguments.plan();
  double total = 0;
  for (size_t index = first_; index < arguments.outline().stages()[stage].last; ++index) {
    members_.push_back({LaunchWork(arguments, index)});
    order_.push_back(index);
    total += member(index).work.microseconds(1);
    may_share_ |= plan.launches[index].stream != plan.launches[first_].stream;
  }
  may_share_ &= threads > 1 && total >= kWorthSharing;
  for (const size_t& index : order_) waves_.emplace_back(&index, 1);
  if (may_share_) stream_levels_.resize(plan.streams);
}

// Waves stay valid while the same launches have tasks. So a loop keeps them from turn to turn,
// until the work of a launch has doubled or halved.
void Waves::review() {
  const auto [first, last, in_loop] = arguments_.outline().stages()[stage_];
  bool keeps = std::exchange(changes_seen_, arguments_.changes(stage_)) != 0 && in_loop;
  for (size_t index = first; keeps && index < last; ++index) {
    keeps = is_near(double(member(index).tasks), double(arguments_.tasks()[index])) &&
            is_near(member(index).share, member(index).work.share());
  }
  if (!keeps) arrange();
}

void Waves::arrange() {
  order_.clear();
  waves_.clear();
  for (size_t index = first_; index < first_ + members_.size(); ++index) {
    member(index).tasks = arguments_.tasks()[index];
    member(index).share = member(index).work.share();
    if (member(index).tasks > 0) order_.push_back(index);
  }
  sort_by_level();
  for (auto first = order_.begin(); first != order_.end();) {
    const auto last = std::find_if(first, order_.end(), [&](size_t index) {
      return member(index).level != member(*first).level;
    });
    add_level({first, last});
    first = last;
  }
  if (waves_.size() < order_.size()) return;
  std::ranges::sort(order_);
  waves_.clear();
  for (const size_t& index : order_) waves_.emplace_back(&index, 1);
}

void Waves::sort_by_level() {
  std::ranges::fill(stream_levels_, 0);
  for (size_t index = first_; index < first_ + members_.size(); ++index) {
    const Launch& launch = arguments_.plan().launches[index];
    size_t& level = stream_levels_[launch.stream];
    for (const int64_t wait : launch.waits) level = std::max(level, member(wait).level);
    if (member(index).tasks > 0) ++level;
    member(index).level = level;
  }
  std::ranges::sort(order_, {},
                    [&](size_t index) { return std::pair(member(index).level, index); });
}

void Waves::add_level(std::span<size_t> level) {
  const auto has_plenty = [&](size_t index) {
    return member(index).tasks >= kPlentyOfTasks * threads_;
  };
  size_t sharers = std::ranges::count_if(level, std::not_fn(has_plenty));
  double total = 0, longest = 0;
  for (const size_t index : level) {
    if (sharers < 2 || has_plenty(index)) continue;
    const double time = member(index).work.microseconds(member(index).share);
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
