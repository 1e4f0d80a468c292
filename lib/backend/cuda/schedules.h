#pragma once

#include "backend/emit/frame.h"
#include "backend/heroes/transposition.h"

namespace detc::cuda {

Schedule schedule(const Kernel& kernel);

Schedule schedule_sort(const Kernel& kernel);
Schedule schedule_top_k(const Kernel& kernel);
Schedule schedule_loop(const Kernel& kernel);
Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape);
inline constexpr int kShortestTransposedAxis = 16;
Schedule schedule_row_reduction(const Kernel& kernel);
Schedule schedule_column_reduction(const Kernel& kernel);
Schedule schedule_scan(const Kernel& kernel);
Schedule schedule_tiled_dot(const Kernel& kernel);
/// For at most kThinDotRows rows, where no element of `b` is read twice.
Schedule schedule_thin_dot(const Kernel& kernel);
inline constexpr int64_t kThinDotRows = 4;
Schedule schedule_attention(const Kernel& kernel);
Schedule schedule_row_scatter(const Kernel& kernel);

}  // namespace detc::cuda
