#pragma once

#include "backend/emit/frame.h"
#include "backend/heroes/transposition.h"

namespace detc::cpu {

Schedule schedule(const Kernel& kernel, const Target& target);

Schedule schedule_sort(const Kernel& kernel);
Schedule schedule_top_k(const Kernel& kernel);
Schedule schedule_loop(const Kernel& kernel, const Target& target);
Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape);
inline constexpr int kShortestTransposedAxis = 8;
Schedule schedule_row_reduction(const Kernel& kernel);
Schedule schedule_column_reduction(const Kernel& kernel, const Target& target);
Schedule schedule_narrow_columns(const Kernel& kernel, const Target& target);
bool can_batch_rows(const Kernel& kernel);
Schedule schedule_batched_rows(const Kernel& kernel, const Target& target);
Schedule schedule_scan(const Kernel& kernel, const Target& target);
Schedule schedule_dot(const Kernel& kernel, const Target& target);
Schedule schedule_attention(const Kernel& kernel, const Target& target);
Schedule schedule_row_scatter(const Kernel& kernel, const Target& target);

}  // namespace detc::cpu
