#pragma once

#include "backend/emit/schedule.h"

namespace detc::cpu {

Schedule schedule_dot(const Kernel& kernel, const CpuMachine& machine);
/// For a Dot whose profile is not Portable.
Schedule schedule_tensor_dot(const Kernel& kernel, const CpuMachine& machine);

}  // namespace detc::cpu
