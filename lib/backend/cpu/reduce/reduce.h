#pragma once

#include "backend/emit/frame.h"

namespace detc::cpu {

/// Vectors lie along a row.
Schedule schedule_row_reduction(const Kernel& kernel);
/// Vectors lie across rows that are columns in memory.
Schedule schedule_column_reduction(const Kernel& kernel, const CpuMachine& machine);
/// For a kernel that has `narrow_columns`.
Schedule schedule_narrow_columns(const Kernel& kernel, const CpuMachine& machine);

bool can_batch_rows(const Kernel& kernel);
/// Takes a vector's worth of rows at a time.
Schedule schedule_batched_rows(const Kernel& kernel, const CpuMachine& machine);

}  // namespace detc::cpu
