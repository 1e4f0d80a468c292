#include "opt/plan/launch_cost.h"

#include <algorithm>
#include <bit>

namespace detc {
namespace {

/// A launch of this many microseconds is worth handing to another CPU thread.
constexpr double kLongOnCpu = 20;

/// The median of its tasks as all dimensions grow together, by equal factors, through their ranges.
int64_t typical_tasks(const Launch& launch, const DimRanges& ranges) {
  constexpr int kSteps = 8;
  std::vector<int64_t> counts;
  for (int step = 0; launch.task_formula && step <= kSteps; ++step) {
    DimValues sizes;
    for (const auto& [name, range] : ranges) {
      // Powers of two, so that no rounding can differ between two machines that compile.
      const int64_t least = std::max<int64_t>(range.low, 1);
      const int doublings = int(std::bit_width(uint64_t(range.high / least))) - 1;
      sizes[name] = range.high >> (doublings * step / kSteps);
    }
    if (const int64_t tasks = launch.task_formula->evaluate(sizes); tasks > 0) {
      counts.push_back(tasks);
    }
  }
  std::ranges::sort(counts);
  return counts.empty() ? launch.tasks : counts[counts.size() / 2];
}

}  // namespace

LaunchCost estimate_cost(const Plan& plan, const Launch& launch, bool candidate,
                         const Target& target, const DimRanges& ranges) {
  const Rates& rates = target.rates();
  double bytes = 0;
  for (const Argument& argument : launch.arguments) {
    bytes += double(plan.buffers[argument.buffer].bytes);
  }
  const auto tasks = double(typical_tasks(launch, ranges));
  const double share = std::min(1.0, tasks * launch.threads / double(target.threads()));
  const double work = tasks / double(launch.tasks) *
                      std::max(double(launch.flops) / rates.flops_per_microsecond,
                               bytes / rates.bytes_per_microsecond);
  const double time = rates.launch_microseconds + work / share;
  return {time, share < 1 && (candidate || (!target.is_gpu() && time >= kLongOnCpu))};
}

}  // namespace detc
