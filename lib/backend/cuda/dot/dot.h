#pragma once

#include "backend/emit/schedule.h"

namespace detc::cuda {

/// For a dot whose profile is Portable: one of the two below, by its rows.
Schedule schedule_dot(const Kernel& kernel, const GpuMachine& machine);

/// It is correct for any rows, and chosen for at least `fewest_rows`.
Schedule schedule_tiled_dot(const Kernel& kernel, int64_t fewest_rows, const GpuMachine& machine);

/// For at most kThinDotRows rows, where no element of `b` is read twice.
Schedule schedule_thin_dot(const Kernel& kernel, const GpuMachine& machine);
inline constexpr int64_t kThinDotRows = 4;

}  // namespace detc::cuda
