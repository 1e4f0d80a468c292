#include "backend/cpu/schedules.h"

#include "backend/cpu/dot/tensor_dot.h"
#include "backend/heroes/reduction.h"
#include "backend/heroes/scatter.h"
#include "support/error.h"

namespace detc::cpu {

Schedule schedule(const Kernel& kernel, const Target& target) {
  switch (kernel.hero) {
    case Hero::Loop:
      if (const auto shape = find_transposition(kernel, kShortestTransposedAxis)) {
        return schedule_transposing_loop(kernel, *shape);
      }
      return schedule_loop(kernel, target);
    case Hero::Reduction:
      if (narrow_columns(kernel) > 0) return schedule_narrow_columns(kernel, target);
      if (can_batch_rows(kernel)) return schedule_batched_rows(kernel, target);
      return reduces_columns(kernel) ? schedule_column_reduction(kernel, target)
                                     : schedule_row_reduction(kernel);
    case Hero::Dot:
      return kernel.profile == Profile::Portable ? schedule_dot(kernel, target)
                                                 : schedule_tensor_dot(kernel, target);
    case Hero::Attention: return schedule_attention(kernel, target);
    case Hero::Scan: return schedule_scan(kernel, target);
    case Hero::ArgSort: return schedule_sort(kernel);
    case Hero::TopK: return schedule_top_k(kernel);
    case Hero::Scatter: return schedule_plain_scatter(kernel);
    case Hero::RowScatter: return schedule_row_scatter(kernel, target);
  }
  DETC_UNREACHABLE();
}

}  // namespace detc::cpu
