#include "backend/cuda/dot_tiling.h"

#include <cstdio>
#include <cstdlib>

#include "backend/analysis.h"
#include "backend/cuda/gpu.h"

namespace detc::cuda {

DotTiling choose_dot_tiling(const Kernel& kernel) {
  const Dims& extents = kernel.extents;
  const int64_t runs = ceil_div(extents[kDepth], kChainRun);
  if (const char* e = std::getenv("DETC_TILE")) {
    DotTiling t{};
    int shared = 0;
    std::sscanf(e, "%d,%d,%d,%d,%d,%d,%d,%d", &t.rows, &t.columns, &t.depth, &t.thread_rows,
                &t.thread_columns, &t.teams, &t.resident_blocks, &shared);
    t.shared_totals = shared && runs > 1;
    if (t.teams > 1) t.teams = int(runs);
    return t;
  }
  const auto blocks = [&](int rows, int columns) {
    return extents[kBatch] * ceil_div(extents[kM], rows) * ceil_div(extents[kN], columns);
  };
  if (kernel[product_of(kernel)].dtype != DType::F32) return {32, 32, 8, 4, 4};
  if (blocks(128, 128) >= 2 * kMultiprocessors && extents[kN] > 64 && extents[kM] > 64) {
    return {128, 128, 8, 8, 8, 1, 2, runs > 1};
  }
  if (blocks(64, 64) >= kMultiprocessors && extents[kN] > 32) return {64, 64, 16, 4, 4};
  return {32, 32, 16, 4, 4, runs <= 8 ? int(runs) : 1};
}

}  // namespace detc::cuda
