#include "opt/plan/launch_cost.h"

#include <algorithm>

namespace detc {
namespace {

/// A launch of this many microseconds is worth handing to another CPU thread.
constexpr double kLongOnCpu = 20;

}  // namespace

LaunchCost estimate_cost(const Plan& plan, const Launch& launch, bool candidate,
                         const Target& target) {
  const Rates& rates = target.rates();
  double bytes = 0;
  for (const Argument& argument : launch.arguments) {
    bytes += double(plan.buffers[argument.buffer].bytes);
  }
  const double share =
      std::min(1.0, double(launch.tasks) * launch.threads / double(target.threads()));
  const double work = std::max(double(launch.flops) / rates.flops_per_microsecond,
                               bytes / rates.bytes_per_microsecond);
  const double time = rates.launch_microseconds + work / share;
  return {time, share < 1 && (candidate || (!target.is_gpu() && time >= kLongOnCpu))};
}

}  // namespace detc
