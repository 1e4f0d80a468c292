#pragma once

#include "backend/emit/schedule.h"
#include "backend/heroes/transposition.h"

namespace detc::cuda {

Schedule schedule_loop(const Kernel& kernel, const GpuMachine& machine);

/// For a loop that reads across the lines that it writes, through tiles.
Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape);

}  // namespace detc::cuda
