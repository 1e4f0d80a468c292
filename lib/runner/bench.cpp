#include "runner/bench.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "bundle/step_queries.h"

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

/// Times runs in place. Each feeds its aliased outputs to the next, unless data steers the plan: a
/// loop that had converged would then make no turn, so every run starts from the given inputs.
class Timer {
 public:
  Timer(runtime::Context& context, const VariantInputs& arguments, MessageSink& sink)
      : context_(context), outputs_(bind_buffers(context, arguments, AliasBuffers::InPlace, sink)) {
    if (!needs_host(context.plan())) return;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const std::optional<std::string>& alias = arguments.output_specs[i].alias;
      if (alias) resets_.emplace_back(arguments.inputs.at(*alias).tensor, outputs_[i].tensor);
    }
  }

  /// The mean seconds of a run.
  double time_runs(int runs) {
    if (resets_.empty()) return context_.time_runs(runs);
    double seconds = 0;
    for (int run = 0; run < runs; ++run) {
      reset();
      seconds += context_.time_runs(1);
    }
    return seconds / runs;
  }

  std::vector<double> time_launches() {
    reset();
    return context_.time_launches();
  }

  /// Returns how many runs make a sample.
  int warm_up(double seconds) {
    const Stopwatch stopwatch;
    int runs = 1;
    do {
      const Stopwatch with_resets;
      const double timed = time_runs(runs);
      const double each = resets_.empty() ? timed : with_resets.seconds() / runs;
      runs = static_cast<int>(std::clamp(kSampleSeconds / each, 1.0, kMaxRunsPerSample));
    } while (stopwatch.seconds() < seconds);
    return runs;
  }

 private:
  void reset() {
    for (auto& [given, buffer] : resets_) std::ranges::copy(given.bytes(), buffer.mutable_data());
  }

  runtime::Context& context_;
  std::vector<NamedTensor> outputs_;
  std::vector<std::pair<Tensor, Tensor>> resets_;
};

RunTimes time_runs(Timer& timer, double seconds) {
  const int runs = timer.warm_up(seconds * kWarmUpShare);
  std::vector<double> samples;
  for (const Stopwatch stopwatch; samples.size() < kMinSamples || stopwatch.seconds() < seconds;) {
    samples.push_back(timer.time_runs(runs));
  }
  return {quantile_ms(samples, 0.5), quantile_ms(samples, 0), quantile_ms(samples, 0.9),
          runs * std::ssize(samples)};
}

/// How often each launch ran in the context's last run, given that it ran at all. A run keeps only
/// the last size of a found dimension, so what one decides inside a loop is unknown.
class LaunchCounts {
 public:
  using Count = std::optional<int64_t>;

  explicit LaunchCounts(const runtime::Context& context)
      : context_(context), counts_(context.plan().launches.size()) {
    count(steps_or_whole(context.plan()), 1, false);
  }

  Count operator[](size_t launch) const { return counts_[launch]; }

 private:
  bool is_found(const Formula& formula) const {
    return detc::is_found(context_.variant(), formula);
  }

  void count(const Steps& steps, Count times, bool in_loop) {
    const auto unless_steered = [&](bool is_steered) {
      return in_loop && is_steered ? std::nullopt : times;
    };
    for (const PlanStep& each : steps) {
      if (const auto* stage = std::get_if<step::Stage>(&each.action)) {
        for (int64_t i = stage->first; i < stage->last; ++i) {
          const std::optional<Formula>& tasks = context_.plan().launches[i].task_formula;
          counts_[i] = unless_steered(tasks && is_found(*tasks));
        }
      } else if (const auto* branch = std::get_if<step::If>(&each.action)) {
        for (const Steps* side : {&branch->then, &branch->otherwise}) {
          count(*side, unless_steered(is_found(branch->condition)), in_loop);
        }
      } else if (const auto* loop = std::get_if<step::Loop>(&each.action)) {
        const Count starts = unless_steered(is_found(loop->count) || is_found(loop->condition));
        count(loop->head, starts, in_loop);
        count(loop->body, starts ? Count(*starts * (context_.dim(loop->turn) + 1)) : starts, true);
      }
    }
  }

  const runtime::Context& context_;
  std::vector<Count> counts_;
};

/// For each launch, the median of its milliseconds in a run.
std::vector<double> time_launches(Timer& timer, size_t launches, double seconds) {
  std::vector<std::vector<double>> samples(launches);
  const Stopwatch stopwatch;
  for (size_t taken = 0;
       taken < kMinSamples || (taken < kMaxLaunchSamples && stopwatch.seconds() < seconds);
       ++taken) {
    const std::vector<double> times = timer.time_launches();
    for (size_t i = 0; i < launches; ++i) samples[i].push_back(times[i]);
  }
  std::vector<double> medians;
  medians.reserve(launches);
  for (const std::vector<double>& own : samples) medians.push_back(quantile_ms(own, 0.5));
  return medians;
}

std::vector<KernelTime> time_kernels(Timer& timer, const runtime::Context& context,
                                     double seconds) {
  const Plan& plan = context.plan();
  const std::vector<double> ms = time_launches(timer, plan.launches.size(), seconds);
  const LaunchCounts counts(context);

  std::vector<KernelTime> kernels;
  std::map<std::string, size_t> places;
  std::set<size_t> of_unknown_work;
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    const Launch& launch = plan.launches[i];
    const bool is_skipped =
        plan.steps.empty()
            ? launch.task_formula && launch.task_formula->evaluate(context.dims()) <= 0
            : ms[i] == 0;
    if (is_skipped) continue;
    const auto [place, is_new] = places.emplace(launch.kernel, kernels.size());
    if (is_new) kernels.push_back({launch.kernel});
    KernelTime& kernel = kernels[place->second];
    const LaunchCounts::Count count = counts[i];
    kernel.ms += ms[i];
    kernel.launches =
        kernel.launches && count ? std::optional(*kernel.launches + *count) : std::nullopt;
    if (count && launch.sizes.empty() && !launch.task_formula) {
      kernel.flops += *count * launch.flops;
    } else {
      of_unknown_work.insert(place->second);
    }
    kernel.nodes.insert(kernel.nodes.end(), launch.nodes.begin(), launch.nodes.end());
  }
  for (const size_t place : of_unknown_work) kernels[place].flops = 0;
  std::ranges::sort(kernels, std::greater(), &KernelTime::ms);
  return kernels;
}

}  // namespace

BenchResult bench(const BundleOrFolder& bundle, const BenchOptions& options, MessageSink& sink) {
  const SharedBundle loaded = load_bundle(bundle, sink);
  const VariantInputs arguments = prepare_inputs(loaded->manifest(), options.inputs, sink);
  runtime::Context context = open_device(loaded, options.device, sink);
  Timer timer(context, arguments, sink);
  blaming_draws(arguments.inputs, context.variant().found, [&] { context.run(); });

  BenchResult result{context.placement(), arguments.dims, time_runs(timer, options.seconds)};
  if (options.per_kernel) result.kernels = time_kernels(timer, context, options.seconds);
  return result;
}

}  // namespace detc::runner
