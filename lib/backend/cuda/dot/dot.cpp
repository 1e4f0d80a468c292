#include "backend/cuda/dot/dot.h"

#include <algorithm>

#include "backend/cuda/common/dot_choice.h"
#include "backend/cuda/common/staging.h"

namespace detc::cuda {
namespace {

/// Whether few rows can meet a right operand that takes longer to read than a launch does.
bool is_worth_a_thin_dot(const Shape& extents) {
  return std::ranges::any_of(sample_sizes(extents), [&](const DimValues& sizes) {
    const Dims at = extents.at(sizes);
    return at[kM] <= kThinDotRows && at[kBatch] * at[kN] * at[kDepth] >= kFewestStagedElements;
  });
}

}  // namespace

Schedule schedule_dot(const Kernel& kernel, const GpuMachine& machine) {
  const Condition is_thin = kernel.extents[kM] <= kThinDotRows;
  if (!surely(is_thin) && !is_worth_a_thin_dot(kernel.extents)) {
    return schedule_tiled_dot(kernel, 1, machine);
  }
  return by_size(
      is_thin, [&] { return schedule_thin_dot(kernel, machine); },
      [&] { return schedule_tiled_dot(kernel, kThinDotRows + 1, machine); });
}

}  // namespace detc::cuda
