#include "opt/plan/launch_cost.h"

#include <algorithm>
#include <limits>

namespace detc {
namespace {

/// A large device of its kind, in round figures. Times are in microseconds.
struct Machine {
  double launch_time;
  /// The threads that it runs at once, and the rates of all of them together.
  double threads, flops_per_time, bytes_per_time;
  /// From this time on, a launch that is no candidate earns a stream too.
  double long_time;
};

constexpr Machine kGpu{1.5, 132 * 2048, 50e6, 3e6, std::numeric_limits<double>::infinity()};
constexpr Machine kCpu{0.2, 32, 2e6, 0.4e6, 20};

}  // namespace

LaunchCost estimate_cost(const Plan& plan, const Launch& launch, bool candidate, Device device) {
  const Machine& machine = device == Device::Gpu ? kGpu : kCpu;
  double bytes = 0;
  for (const Argument& argument : launch.arguments) {
    bytes += double(plan.buffers[argument.buffer].bytes);
  }
  const double share = std::min(1.0, double(launch.tasks) * launch.threads / machine.threads);
  const double work =
      std::max(double(launch.flops) / machine.flops_per_time, bytes / machine.bytes_per_time);
  const double time = machine.launch_time + work / share;
  return {time, share < 1 && (candidate || time >= machine.long_time)};
}

}  // namespace detc
