#pragma once

#include "backend/frame.h"

namespace detc::cpu {

Schedule schedule(const Kernel& kernel, const Target& target);

Schedule schedule_loop(const Kernel& kernel, const Target& target);
Schedule schedule_row_reduction(const Kernel& kernel);
Schedule schedule_column_reduction(const Kernel& kernel, const Target& target);
Schedule schedule_dot(const Kernel& kernel, const Target& target);

}  // namespace detc::cpu
