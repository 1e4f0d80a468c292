#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "e2e/same_bits.h"

namespace detc::test {

/// Where a ranged graph changes from some of its GPU kernels to others.
class Thresholds {
 public:
  explicit Thresholds(const Graph& graph)
      : launches_(CompiledGraph(graph, {.targets = {"sm_80"}}).plan().launches) {}
  Thresholds(std::string_view graph_text, const DimRanges& ranges, Precision precision = {})
      : Thresholds(graph_of(graph_text, {.ranges = ranges}, precision)) {}

  const std::vector<Launch>& launches() const { return launches_; }

  /// Those that run at these sizes.
  std::vector<Launch> launches_at(const DimValues& sizes) const {
    std::vector<Launch> running = launches_;
    std::erase_if(running, [&](const Launch& launch) { return !runs(launch, sizes); });
    return running;
  }

  /// Their kernels' names without the numbers: "dot dot".
  std::string kinds_at(const DimValues& sizes) const {
    std::string kinds;
    for (const Launch& launch : launches_at(sizes)) {
      kinds += (kinds.empty() ? "" : " ") + launch.kernel.substr(0, launch.kernel.rfind('_'));
    }
    return kinds;
  }

  /// As `name` goes from `first` to `last`: the first, and both sides of each kind of change.
  std::vector<DimValues> along(const std::string& name, int64_t first, int64_t last,
                               DimValues sizes = {}) const {
    sizes[name] = first;
    std::vector<DimValues> found = {sizes};
    std::set<std::pair<std::vector<bool>, std::vector<bool>>> seen;
    while (sizes[name] < last) {
      const DimValues before = sizes;
      ++sizes[name];
      const std::pair change(choice_at(before), choice_at(sizes));
      if (change.first == change.second || !seen.insert(change).second) continue;
      if (found.back() != before) found.push_back(before);
      found.push_back(sizes);
    }
    return found;
  }

  /// The launches that run at none of these sizes.
  int64_t untried(const std::vector<DimValues>& tried) const {
    return std::ranges::count_if(launches_, [&](const Launch& launch) {
      return std::ranges::none_of(tried, [&](const DimValues& at) { return runs(launch, at); });
    });
  }

 private:
  static bool runs(const Launch& launch, const DimValues& sizes) {
    return !launch.task_formula || launch.task_formula->evaluate(sizes) > 0;
  }

  std::vector<bool> choice_at(const DimValues& sizes) const {
    std::vector<bool> choice;
    choice.reserve(launches_.size());
    for (const Launch& launch : launches_) choice.push_back(runs(launch, sizes));
    return choice;
  }

  std::vector<Launch> launches_;
};

/// Each row has a size for each of the names.
inline std::vector<DimValues> sizes_of(const std::vector<std::string>& names,
                                       const std::vector<Dims>& rows) {
  std::vector<DimValues> all;
  for (const Dims& row : rows) {
    DimValues& sizes = all.emplace_back();
    for (size_t i = 0; i < names.size(); ++i) sizes[names[i]] = row[i];
  }
  return all;
}

inline std::vector<DimValues> operator+(std::vector<DimValues> a, const std::vector<DimValues>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

}  // namespace detc::test
