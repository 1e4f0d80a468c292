#pragma once

#include "backend/emit/schedule.h"

namespace detc::cuda {

/// For a dot whose profile is not Portable. The code is the same for all of them: the device
/// decides how an `mma` adds.
Schedule schedule_tensor_dot(const Kernel& kernel, const GpuMachine& machine);

}  // namespace detc::cuda
