#pragma once

#include "backend/emit/schedule.h"

namespace detc::cpu {

/// Picks among the schedules of the folders here, by the kernel's hero and its shape.
Schedule schedule(const Kernel& kernel, const Target& target);

}  // namespace detc::cpu
