#include "backend/cpu/common/memory.h"
#include "backend/cpu/scan/scan.h"

namespace detc::cpu {
namespace {

/// Line by line, since `index` may wrap around.
void prefetch_span(Frame& frame, int parameter, const Index& index, const Index& first,
                   int64_t count) {
  const CpuMachine& machine = current_target().cpu();
  const Parameter& tensor = frame.kernel().parameters[parameter];
  // A smaller buffer probably lies in the core's own caches.
  frame.if_sizes(tensor.elements >= machine.core_cache_bytes / size_of(DType::F32), [&] {
    for (int64_t i = 0; i < count; i += machine.cache_line_bytes / size_of(tensor.dtype)) {
      prefetch_element(frame, parameter, index, {first + i});
    }
  });
}

}  // namespace

void prefetch_terms(Frame& frame, const Sweep& sweep, const Index& first, int64_t count) {
  if (sweep.scans_totals()) return;
  const Kernel& kernel = frame.kernel();
  for (const Expr& expr : kernel.exprs) {
    if (is_predictable_load(kernel, expr, kElement)) {
      prefetch_span(frame, expr.parameter, expr.index, first, count);
    }
  }
}

void prefetch_prefixes(Frame& frame, const Sweep& sweep, const Index& first, int64_t count) {
  if (sweep.scans_totals() || !sweep.writes_prefixes()) return;
  prefetch_span(frame, 0, frame.kernel().axis(kElement), first, count);
}

}  // namespace detc::cpu
