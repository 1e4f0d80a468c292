#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bundle/steps.h"

namespace detc::golden {

/// Takes the taps inside loops apart by turn. A tap's name starts with that of its loop, and only
/// the outermost loop counts.
class LoopTaps {
 public:
  LoopTaps() = default;
  explicit LoopTaps(const Steps& steps) { add_loops(steps, 0); }

  /// Empty outside loops.
  std::string loop_of(const std::string& tap) const;
  /// A short hash for each of the first few turns. None outside loops.
  std::vector<std::string> turn_hashes(const std::string& tap, const Tensor& tensor) const;

  // The first turn in which the tap differs, or which only one of the two has. Nothing if there is
  // none, or if the hashes end before it.
  std::optional<int64_t> first_turn(const std::string& tap, const Tensor& now,
                                    const Tensor& then) const;
  std::optional<int64_t> first_turn(const std::string& tap, const Tensor& now,
                                    const std::vector<std::string>& then) const;

 private:
  void add_loops(const Steps& steps, int64_t branches);
  /// The tap's bytes as a matrix with a row for each turn.
  Tensor by_turn(const std::string& tap, const Tensor& tensor) const;

  /// For each loop, the axis of its turns. The axes before that are of the branches around it.
  std::map<std::string, int64_t, std::less<>> axes_;
};

}  // namespace detc::golden
