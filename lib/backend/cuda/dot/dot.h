#pragma once

#include "backend/emit/frame.h"

namespace detc::cuda {

Schedule schedule_tiled_dot(const Kernel& kernel, const GpuMachine& machine);

/// For at most kThinDotRows rows, where no element of `b` is read twice.
Schedule schedule_thin_dot(const Kernel& kernel, const GpuMachine& machine);
inline constexpr int64_t kThinDotRows = 4;

}  // namespace detc::cuda
