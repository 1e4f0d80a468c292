#pragma once

#include <optional>

#include "backend/emit/schedule.h"

namespace detc::cuda {

/// Neighbouring threads take neighbouring terms.
Schedule schedule_row_reduction(const Kernel& kernel, const GpuMachine& machine);
/// Neighbouring threads take neighbouring rows, which are columns in memory.
Schedule schedule_column_reduction(const Kernel& kernel, const GpuMachine& machine);
/// For a large reduction of columns in one pass, whose rows in memory do not start sectors.
std::optional<Schedule> schedule_odd_columns(const Kernel& kernel);

}  // namespace detc::cuda
