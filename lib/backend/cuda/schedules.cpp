#include "backend/cuda/schedules.h"

#include "backend/cuda/tensor/dot.h"
#include "backend/heroes/reduction.h"
#include "backend/heroes/scatter.h"
#include "support/error.h"

namespace detc::cuda {

Schedule schedule(const Kernel& kernel) {
  switch (kernel.hero) {
    case Hero::Loop:
      if (const auto shape = find_transposition(kernel, kShortestTransposedAxis)) {
        return schedule_transposing_loop(kernel, *shape);
      }
      return schedule_loop(kernel);
    case Hero::Reduction:
      return reduces_columns(kernel) ? schedule_column_reduction(kernel)
                                     : schedule_row_reduction(kernel);
    case Hero::Dot:
      if (kernel.profile != Profile::Portable) return schedule_tensor_dot(kernel);
      return kernel.extents[kM] <= kThinDotRows ? schedule_thin_dot(kernel)
                                                : schedule_tiled_dot(kernel);
    case Hero::Attention: return schedule_attention(kernel);
    case Hero::Scan: return schedule_scan(kernel);
    case Hero::ArgSort: return schedule_sort(kernel);
    case Hero::TopK: return schedule_top_k(kernel);
    case Hero::Scatter: return schedule_plain_scatter(kernel);
    case Hero::RowScatter: return schedule_row_scatter(kernel);
  }
  DETC_UNREACHABLE();
}

}  // namespace detc::cuda
