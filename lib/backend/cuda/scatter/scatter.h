#pragma once

#include "backend/emit/schedule.h"

namespace detc::cuda {

Schedule schedule_row_scatter(const Kernel& kernel, const GpuMachine& machine);
/// For a RowScatter whose method is `ScatterMethod::Atomics`.
Schedule schedule_atomic_scatter(const Kernel& kernel, const GpuMachine& machine);

}  // namespace detc::cuda
