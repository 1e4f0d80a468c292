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
    case Hero::Other: break;
  }
  if (kernel.node.op == Op::Attention) return schedule_attention(kernel);
  if (kernel.node.op == Op::Scan) return schedule_scan(kernel);
  if (kernel.node.op == Op::ArgSort) return schedule_sort(kernel);
  if (kernel.node.op == Op::TopK) return schedule_top_k(kernel);
  if (kernel.node.op == Op::Scatter) return schedule_plain_scatter(kernel);
  if (kernel.node.op == Op::RowScatter) return schedule_row_scatter(kernel);
  fail("the op ", kernel.node.op, " cannot be compiled yet");
}

}  // namespace detc::cuda
