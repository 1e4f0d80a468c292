#include "backend/cpu/reduce/reduce.h"

#include "backend/heroes/reduction.h"

namespace detc::cpu {

Schedule schedule_reduction(const Kernel& kernel, const CpuMachine& machine) {
  if (narrow_columns(kernel) > 0) return schedule_narrow_columns(kernel, machine);
  const bool columns = reduces_columns(kernel);
  // A short row would pay for all 32 lanes: as registers along a row, or as states of a column.
  constexpr int64_t kShortColumn = 8;
  const int64_t short_row = columns ? kShortColumn : machine.vector_bytes / size_of(DType::F32);
  const Dims limits = kernel.order == Order::Lanes ? Dims{short_row} : Dims{};
  return by_length(kernel, limits, [&](const Size& length) {
    if (can_batch_rows(kernel, length)) return schedule_batched_rows(kernel, length, machine);
    return columns ? schedule_column_reduction(kernel, length, machine)
                   : schedule_row_reduction(kernel, length);
  });
}

}  // namespace detc::cpu
