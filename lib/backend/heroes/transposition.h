#pragma once

#include <optional>
#include <vector>

#include "opt/kernel/kernel.h"

namespace detc {

/// A Loop kernel seen as [outer, tall, middle, wide], where its stores are contiguous along `wide`
/// and some of its loads along `tall`. Schedules move such a loop in tiles of those two axes.
struct Transposition {
  Size outer, tall, middle, wide;
  /// The loads that are contiguous along `tall`.
  std::vector<ExprId> loads;

  /// `plane` counts `outer` and `middle` together.
  Index element(const Index& plane, const Index& down, const Index& across) const {
    return ((plane / middle * tall + down) * middle + plane % middle) * wide + across;
  }
};

/// Nothing if the loop has no such loads, or if either axis is always shorter than `shortest`.
std::optional<Transposition> find_transposition(const Kernel& kernel, int64_t shortest);

}  // namespace detc
