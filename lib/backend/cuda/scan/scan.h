#pragma once

#include "backend/emit/schedule.h"

namespace detc::cuda {

Schedule schedule_scan(const Kernel& kernel, const GpuMachine& machine);

}  // namespace detc::cuda
