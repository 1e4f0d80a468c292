#pragma once

#include "backend/emit/schedule.h"
#include "backend/heroes/transposition.h"

namespace detc::cpu {

Schedule schedule_loop(const Kernel& kernel, const CpuMachine& machine);

/// For a loop that reads across the lines that it writes, through tiles.
Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape);
inline constexpr int kShortestTransposedAxis = 8;

}  // namespace detc::cpu
