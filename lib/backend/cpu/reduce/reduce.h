#pragma once

#include "backend/emit/schedule.h"

// A `length` is that of `RowScheduler`.
namespace detc::cpu {

/// Chooses among the schedules below.
Schedule schedule_reduction(const Kernel& kernel, const CpuMachine& machine);

/// Vectors lie along a row.
Schedule schedule_row_reduction(const Kernel& kernel, const Size& length);
/// Vectors lie across rows that are columns in memory.
Schedule schedule_column_reduction(const Kernel& kernel, const Size& length,
                                   const CpuMachine& machine);
/// For a kernel that has `narrow_columns`.
Schedule schedule_narrow_columns(const Kernel& kernel, const CpuMachine& machine);

bool can_batch_rows(const Kernel& kernel, const Size& length);
/// Takes a vector's worth of rows at a time.
Schedule schedule_batched_rows(const Kernel& kernel, const Size& length, const CpuMachine& machine);

}  // namespace detc::cpu
