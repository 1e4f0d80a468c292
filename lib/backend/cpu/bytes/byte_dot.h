#pragma once

#include "backend/emit/schedule.h"

namespace detc::cpu {

Schedule schedule_byte_dot(const Kernel& kernel, const CpuMachine& machine);

}  // namespace detc::cpu
