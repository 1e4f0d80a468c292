#include "runner/bench.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace detc::runner {
namespace {

constexpr size_t kMinSamples = 3;
constexpr size_t kMaxLaunchSamples = 1000;
constexpr double kWarmUpShare = 0.2;
constexpr double kSampleSeconds = 2e-3;
constexpr double kMaxRunsPerSample = 10'000;

double quantile_ms(std::vector<double> seconds, double share) {
  std::ranges::sort(seconds);
  const double place = share * static_cast<double>(seconds.size() - 1);
  const auto below = static_cast<size_t>(place);
  const size_t above = std::min(below + 1, seconds.size() - 1);
  return 1e3 * std::lerp(seconds[below], seconds[above], place - static_cast<double>(below));
}

/// Returns how many runs make a sample.
int warm_up(runtime::Context& context, double seconds) {
  const Stopwatch stopwatch;
  int runs = 1;
  do {
    const double wanted = kSampleSeconds / context.time_runs(runs);
    runs = static_cast<int>(std::clamp(wanted, 1.0, kMaxRunsPerSample));
  } while (stopwatch.seconds() < seconds);
  return runs;
}

RunTimes time_runs(runtime::Context& context, double seconds) {
  const int runs = warm_up(context, seconds * kWarmUpShare);
  std::vector<double> samples;
  for (const Stopwatch stopwatch; samples.size() < kMinSamples || stopwatch.seconds() < seconds;) {
    samples.push_back(context.time_runs(runs));
  }
  return {quantile_ms(samples, 0.5), quantile_ms(samples, 0), quantile_ms(samples, 0.9),
          runs * std::ssize(samples)};
}

std::vector<KernelTime> time_kernels(runtime::Context& context, double seconds) {
  const std::vector<Launch>& launches = context.plan().launches;
  std::vector<std::vector<double>> samples(launches.size());
  const Stopwatch stopwatch;
  for (size_t taken = 0;
       taken < kMinSamples || (taken < kMaxLaunchSamples && stopwatch.seconds() < seconds);
       ++taken) {
    const std::vector<double> times = context.time_launches();
    for (size_t i = 0; i < launches.size(); ++i) samples[i].push_back(times[i]);
  }

  std::vector<KernelTime> kernels;
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch& launch = launches[i];
    if (launch.task_formula && launch.task_formula->evaluate(context.dims()) <= 0) continue;
    const auto [place, is_new] = places.emplace(launch.kernel, kernels.size());
    if (is_new) kernels.push_back({launch.kernel});
    KernelTime& kernel = kernels[place->second];
    kernel.ms += quantile_ms(samples[i], 0.5);
    kernel.launches += 1;
    if (launch.sizes.empty() && !launch.task_formula) kernel.flops += launch.flops;
    kernel.nodes.insert(kernel.nodes.end(), launch.nodes.begin(), launch.nodes.end());
  }
  std::ranges::sort(kernels, std::greater(), &KernelTime::ms);
  return kernels;
}

}  // namespace

BenchResult bench(const BundleOrFolder& bundle, const BenchOptions& options, MessageSink& sink) {
  const SharedBundle loaded = load_bundle(bundle, sink);
  const VariantInputs arguments = prepare_inputs(loaded->manifest(), options.inputs, sink);
  runtime::Context context = open_device(loaded, options.device, sink);
  const std::vector<NamedTensor> outputs =
      bind_buffers(context, arguments, AliasBuffers::InPlace, sink);
  blaming_draws(arguments.inputs, context.variant().found, [&] { context.run(); });

  BenchResult result{context.placement(), arguments.dims, time_runs(context, options.seconds)};
  if (options.per_kernel) result.kernels = time_kernels(context, options.seconds);
  return result;
}

}  // namespace detc::runner
