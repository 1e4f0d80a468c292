#include "backend/cuda/schedules.h"

#include "backend/cuda/attention/attention.h"
#include "backend/cuda/bytes/byte_dot.h"
#include "backend/cuda/dot/dot.h"
#include "backend/cuda/loop/loop.h"
#include "backend/cuda/reduce/reduce.h"
#include "backend/cuda/scan/scan.h"
#include "backend/cuda/scatter/scatter.h"
#include "backend/cuda/sort/sort.h"
#include "backend/cuda/tensor/half_dot.h"
#include "backend/heroes/reduction.h"
#include "backend/heroes/scatter.h"
#include "support/error.h"

namespace detc::cuda {

Schedule schedule(const Kernel& kernel, const Target& target) {
  const GpuMachine& machine = target.gpu();
  switch (kernel.hero) {
    case Hero::Loop: return schedule_loop(kernel, machine);
    case Hero::Reduction:
      return reduces_columns(kernel) ? schedule_column_reduction(kernel, machine)
                                     : schedule_row_reduction(kernel, machine);
    case Hero::Dot:
      return kernel.profile == Profile::Portable ? schedule_dot(kernel, machine)
                                                 : schedule_tensor_dot(kernel, machine);
    case Hero::ByteDot:
    case Hero::BlockDot: return schedule_byte_dot(kernel, machine);
    case Hero::Attention: return schedule_attention(kernel, machine);
    case Hero::Scan: return schedule_scan(kernel, machine);
    case Hero::ArgSort: return schedule_sort(kernel, machine);
    case Hero::TopK: return schedule_top_k(kernel, machine);
    case Hero::Scatter: return schedule_plain_scatter(kernel);
    case Hero::RowScatter: return schedule_row_scatter(kernel, machine);
  }
  DETC_UNREACHABLE();
}

}  // namespace detc::cuda
