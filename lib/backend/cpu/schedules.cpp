#include "backend/cpu/schedules.h"

#include "backend/cpu/attention/attention.h"
#include "backend/cpu/bytes/block_dot.h"
#include "backend/cpu/bytes/byte_dot.h"
#include "backend/cpu/dot/dot.h"
#include "backend/cpu/loop/loop.h"
#include "backend/cpu/reduce/reduce.h"
#include "backend/cpu/scan/scan.h"
#include "backend/cpu/scatter/scatter.h"
#include "backend/cpu/sort/sort.h"
#include "backend/heroes/scatter.h"
#include "support/error.h"

namespace detc::cpu {

Schedule schedule(const Kernel& kernel, const Target& target) {
  const CpuMachine& machine = target.cpu();
  switch (kernel.hero) {
    case Hero::Loop:
      if (const auto shape = find_transposition(kernel, kShortestTransposedAxis)) {
        return schedule_transposing_loop(kernel, *shape);
      }
      if (const auto shape = find_interleaving(kernel)) {
        return schedule_interleaving_loop(kernel, *shape, machine);
      }
      return schedule_loop(kernel, machine);
    case Hero::Reduction: return schedule_reduction(kernel, machine);
    case Hero::Dot:
      return kernel.profile == Profile::Portable ? schedule_dot(kernel, machine)
                                                 : schedule_tensor_dot(kernel, machine);
    case Hero::ByteDot: return schedule_byte_dot(kernel, machine);
    case Hero::BlockDot: return schedule_block_dot(kernel, machine);
    case Hero::Attention: return schedule_attention(kernel, machine);
    case Hero::Scan: return schedule_scan(kernel, machine);
    case Hero::ArgSort: return schedule_sort(kernel, machine);
    case Hero::TopK: return schedule_top_k(kernel, machine);
    case Hero::Scatter: return schedule_plain_scatter(kernel);
    case Hero::RowScatter: return schedule_row_scatter(kernel, machine);
  }
  DETC_UNREACHABLE();
}

}  // namespace detc::cpu
