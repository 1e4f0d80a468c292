#pragma once

#include "backend/heroes/scatter.h"

namespace detc::cpu {

Schedule schedule_row_scatter(const Kernel& kernel, const CpuMachine& machine);

bool can_sift(const Kernel& kernel, const CpuMachine& machine);
Condition sifting_pays(const Kernel& kernel);
Schedule schedule_sifted_scatter(const Kernel& kernel);

/// Asks for the memory that an update of the row will need. Any row is harmless.
void prefetch_row(const OwnedSlots& slots, Reg row);

}  // namespace detc::cpu
