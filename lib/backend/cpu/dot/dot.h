#pragma once

#include "backend/cpu/dot/dot_steps.h"
#include "backend/emit/schedule.h"

namespace detc::cpu {

Schedule schedule_dot(const Kernel& kernel, const CpuMachine& machine, const DotSteps& steps = {});
/// For a Dot whose profile is not Portable.
Schedule schedule_tensor_dot(const Kernel& kernel, const CpuMachine& machine);

}  // namespace detc::cpu
