#pragma once

#include "backend/emit/schedule.h"

namespace detc::cuda {

Schedule schedule_byte_dot(const Kernel& kernel, const GpuMachine& machine);

}  // namespace detc::cuda
