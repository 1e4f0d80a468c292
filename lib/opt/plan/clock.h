#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

namespace detc {

/// A set of launches, as the last one of each stream. It stands for that stream's earlier ones too.
class Clock {
 public:
  static constexpr int32_t kNone = -1;

  explicit Clock(int streams) : last_(streams, kNone) {}

  bool covers(int stream, int64_t launch) const { return launch <= last_[stream]; }
  bool covers(const Clock& other) const {
    return std::ranges::equal(last_, other.last_, std::greater_equal());
  }

  void add(int stream, int64_t launch) { last_[stream] = std::max(last_[stream], int32_t(launch)); }
  void add(const Clock& other) {
    std::ranges::transform(last_, other.last_, last_.begin(), std::ranges::max);
  }
  void intersect(const Clock& other) {
    std::ranges::transform(last_, other.last_, last_.begin(), std::ranges::min);
  }

 private:
  std::vector<int32_t> last_;
};

}  // namespace detc
