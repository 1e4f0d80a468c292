#pragma once

#include "backend/heroes/sorting.h"

namespace detc::cuda {

Schedule schedule_sort(const Kernel& kernel, const GpuMachine& machine);
Schedule schedule_top_k(const Kernel& kernel, const GpuMachine& machine);

/// Adds the steps that sort `from`, whose indices ascend, into the result `to`.
void add_sort(Schedule& schedule, const Lists& from, const Lists& to, const GpuMachine& machine);
/// As `add_sort`, with many blocks to a row.
void add_radix_sort(Schedule& schedule, const Lists& from, const Lists& to,
                    const GpuMachine& machine);

}  // namespace detc::cuda
