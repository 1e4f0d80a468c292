#include "backend/cuda/common/dot_choice.h"

#include <algorithm>
#include <limits>
#include <map>

#include "backend/cuda/common/aligned_sizes.h"

namespace detc::cuda {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

/// At most `count` values, from the upper bound down to the lower one or to 1. It takes no
/// logarithm, so that every machine compiles the same bundle.
Dims spread_over(const DimRange& range, int64_t count) {
  for (int64_t eighths = 7;; --eighths) {
    Dims values = {range.high};
    const int64_t low = std::max<int64_t>(range.low, 1);
    while (values.back() > low) {
      values.push_back(
          std::max(low, values.back() / 8 * eighths + values.back() % 8 * eighths / 8));
    }
    if (std::ssize(values) <= count || eighths == 0) return values;
  }
}

/// Some sizes of a run, and how many times slower than the best each candidate is there.
struct Sample {
  DimValues sizes;
  std::vector<double> slowdowns;
};

/// Runs whose measure is at most `limit`, and above that of the class before.
struct SizeClass {
  int64_t limit;
  size_t candidate;
};

struct Partition {
  std::vector<SizeClass> classes;
  /// The sum of the samples' slowdowns.
  double total = 0;
};

/// The best cuts of the samples, in the order of `measure`, into 1 to `most` classes.
std::vector<Partition> cut_along(const Size& measure, const std::vector<Sample>& samples,
                                 int most) {
  const size_t count = samples[0].slowdowns.size();
  const Formula formula = measure.formula();
  std::map<int64_t, std::vector<double>> levels;
  for (const Sample& sample : samples) {
    std::vector<double>& sums = levels[formula.evaluate(sample.sizes)];
    sums.resize(count);
    for (size_t i = 0; i < count; ++i) sums[i] += sample.slowdowns[i];
  }
  // For each number of classes and each candidate: the best partition so far that ends with it.
  std::vector open(most, std::vector<Partition>(count, {.total = kNever}));
  for (size_t i = 0; i < count; ++i) open[0][i] = {{{0, i}}};
  const auto best = [&](int cuts) {
    return *std::ranges::min_element(open[cuts], {}, &Partition::total);
  };
  for (const auto& [level, sums] : levels) {
    for (int cuts = most - 1; cuts >= 0; --cuts) {
      const Partition before = cuts > 0 ? best(cuts - 1) : Partition{.total = kNever};
      for (size_t i = 0; i < count; ++i) {
        Partition& partition = open[cuts][i];
        if (before.total < partition.total) {
          partition = before;
          partition.classes.push_back({0, i});
        }
        partition.total += sums[i];
        if (!partition.classes.empty()) partition.classes.back().limit = level;
      }
    }
  }
  std::vector<Partition> partitions;
  partitions.reserve(most);
  for (int cuts = 0; cuts < most; ++cuts) partitions.push_back(best(cuts));
  return partitions;
}

class Chooser {
 public:
  Chooser(const Shape& extents, int64_t fewest_rows, DotChoice choice)
      : extents_(extents), candidates_(std::move(choice.candidates)) {
    for (DimValues& sizes : sample_sizes(extents)) {
      const Dims at = extents.at(sizes);
      if (at[kM] >= fewest_rows) add_sample(std::move(sizes), at, choice.launch_cost);
    }
  }

  Schedule choose(int most_classes) {
    // Each class is compiled, so it must save this share of the time, on average.
    constexpr double kWorthAClass = 0.03;
    if (samples_.size() <= 1) return schedule_of(cheapest_at_bounds(), INT64_MAX);
    double least = kNever;
    for (const Size& measure : {extents_[kBatch] * extents_[kM] * extents_[kN], extents_[kM],
                                extents_[kN], extents_[kDepth]}) {
      if (measure.is_fixed()) continue;
      for (const auto& [classes, total] : cut_along(measure, samples_, most_classes)) {
        const double score =
            total / double(samples_.size()) + kWorthAClass * double(classes.size());
        if (score < least) std::tie(least, measure_, classes_) = std::tie(score, measure, classes);
      }
    }
    return from_class(0);
  }

 private:
  std::vector<double> costs_at(const Dims& extents) const {
    std::vector<double> costs;
    costs.reserve(candidates_.size());
    for (const DotCandidate& candidate : candidates_) costs.push_back(candidate.cost(extents));
    return costs;
  }

  const DotCandidate& cheapest_at_bounds() const {
    const std::vector<double> costs = costs_at(extents_.high());
    return candidates_[std::ranges::min_element(costs) - costs.begin()];
  }

  void add_sample(DimValues sizes, const Dims& extents, double launch_cost) {
    // Only the best candidate at these sizes may have a larger workspace.
    constexpr int64_t kModestBytes = 16 << 20;
    std::vector<double> costs = costs_at(extents);
    const double best = std::ranges::min(costs);
    for (size_t i = 0; i < costs.size(); ++i) {
      const bool wastes =
          costs[i] > best && candidates_[i].workspace_bytes.at(sizes) > kModestBytes;
      costs[i] = wastes ? kNever : (costs[i] + launch_cost) / (best + launch_cost);
    }
    samples_.push_back({std::move(sizes), std::move(costs)});
  }

  static Schedule schedule_of(const DotCandidate& candidate, int64_t most_bytes) {
    Schedule schedule = candidate.schedule();
    schedule.workspace_bytes = std::min(candidate.workspace_bytes.high(), most_bytes);
    return schedule;
  }

  // A class has the workspace that its samples need. A run that needs more takes the next class.
  Schedule from_class(size_t number) const {
    const int64_t limit = classes_[number].limit;
    const DotCandidate& candidate = candidates_[classes_[number].candidate];
    if (number + 1 == classes_.size()) return schedule_of(candidate, INT64_MAX);
    int64_t bytes = 0;
    for (const Sample& sample : samples_) {
      if (measure_.at(sample.sizes) > limit) continue;
      bytes = std::max(bytes, candidate.workspace_bytes.at(sample.sizes));
    }
    return by_size(
        all_of({measure_ <= limit, candidate.workspace_bytes <= bytes}),
        [&] { return schedule_of(candidate, bytes); }, [&] { return from_class(number + 1); });
  }

  const Shape& extents_;
  const std::vector<DotCandidate> candidates_;
  std::vector<Sample> samples_;
  Size measure_;
  std::vector<SizeClass> classes_;
};

}  // namespace

std::vector<DimValues> sample_sizes(const Shape& extents) {
  // For 1, 2, 3 and 4 ranges. Any more are at their bounds.
  static constexpr int64_t kValuesOfEach[] = {64, 20, 7, 4};
  DimRanges ranges;
  for (const Size& extent : extents) ranges.merge(extent.dims());
  std::vector<DimValues> samples(1);
  size_t sampled = 0;
  for (const auto& [name, range] : ranges) {
    const size_t varied = std::min(ranges.size(), std::size(kValuesOfEach));
    const Dims values =
        sampled++ < varied ? spread_over(range, kValuesOfEach[varied - 1]) : Dims{range.high};
    std::vector<DimValues> more;
    for (DimValues sample : samples) {
      for (const int64_t value : values) {
        sample[name] = value;
        more.push_back(sample);
      }
    }
    samples = std::move(more);
  }
  std::erase_if(samples,
                [&](const DimValues& sizes) { return std::ranges::min(extents.at(sizes)) <= 0; });
  return samples;
}

Schedule choose_dot_schedule(const Kernel& kernel, int width, int64_t fewest_rows,
                             const std::function<DotChoice(const Kernel&)>& list) {
  const Shape strides = unaligned_strides(kernel, width);
  return by_alignment(kernel, strides, width, [&](const Kernel& form) {
    return Chooser(form.extents, fewest_rows, list(form)).choose(strides.empty() ? 3 : 2);
  });
}

}  // namespace detc::cuda
