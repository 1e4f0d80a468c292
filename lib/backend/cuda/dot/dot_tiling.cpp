#include "backend/cuda/dot/dot_tiling.h"

#include <algorithm>
#include <limits>

#include "backend/cuda/common/dot_runs.h"
#include "backend/emit/analysis.h"

namespace detc::cuda {
namespace {

enum class Runs : uint8_t { InTurn, Teams, Spread };
constexpr int64_t kMaxSpreadRuns = 64;

/// The winners of a search on an H100.
constexpr DotTiling kTilings[] = {
    {.rows = 128,
     .columns = 128,
     .depth = 8,
     .thread_rows = 16,
     .thread_columns = 8,
     .resident_blocks = 2},
    {.rows = 64,
     .columns = 64,
     .depth = 8,
     .thread_rows = 8,
     .thread_columns = 8,
     .resident_blocks = 6},
    {.rows = 64,
     .columns = 64,
     .depth = 16,
     .thread_rows = 8,
     .thread_columns = 4,
     .resident_blocks = 3},
    {.rows = 32, .columns = 32, .depth = 16, .thread_rows = 4, .thread_columns = 4},
    {.rows = 16, .columns = 32, .depth = 16, .thread_rows = 4, .thread_columns = 4},
    {.rows = 16, .columns = 32, .depth = 32, .thread_rows = 2, .thread_columns = 2},
    // Not from that search: for a result that has no more columns, such as one group of a
    // convolution, on which the others would spend most of their products past the edge.
    {.rows = 128, .columns = 16, .depth = 8, .thread_rows = 8, .thread_columns = 4},
    {.rows = 128, .columns = 8, .depth = 8, .thread_rows = 4, .thread_columns = 4},
    {.rows = 128, .columns = 4, .depth = 8, .thread_rows = 4, .thread_columns = 4},
};

int sums_per_thread(const DotTiling& tiling) { return tiling.thread_rows * tiling.thread_columns; }

int64_t shared_elements(const DotTiling& tiling) {
  constexpr int kPadding = 8;
  const bool holds_result = tiling.teams > 1 || tiling.shared_totals;
  return tiling.teams * (2 * tiling.depth * (tiling.rows + tiling.columns + kPadding) +
                         (holds_result ? tiling.rows * tiling.columns : 0));
}

/// Whether the operands are aligned vector loads and the epilogue is short, so that the sums may
/// take nearly all the registers.
bool is_lean(const Kernel& kernel) {
  constexpr int64_t kMaxCost = 80;
  const Expr& product = kernel[product_of(kernel)];
  const auto plain = [&](ExprId id) {
    const Expr& expr = kernel[id];
    return expr.op == Op::Convert || (expr.kind == Expr::Kind::Load && dependencies(expr).empty());
  };
  const int a_axis = contiguity(kernel, {product.operands[0]}, kDepth) > 0 ? kDepth : kM;
  return std::ranges::all_of(needed_by(kernel, product.operands), plain) &&
         straight_run(kernel, kDepth) % 16 == 0 && straight_run(kernel, kN) % 4 == 0 &&
         straight_run(kernel, a_axis) % 4 == 0 && cost_per_element(kernel) <= kMaxCost;
}

// The constants of `estimate_time`. They were fitted together, to about 350 timings of 15 shapes on
// an H100, so none is a measurement of its own. Cycles are a warp's, for one step along the depth.
/// To issue the load of an operand's element from shared memory. An FMA takes one.
constexpr double kIssueCyclesPerLoad = 1.8;
/// Of shared memory, for such a load, and for an element that a thread brings there.
constexpr double kSharedCyclesPerLoad = 0.83, kSharedCyclesPerStagedElement = 2.35;
constexpr double kCyclesPerMicrosecond = 1710;
/// The second launch of a spread dot.
constexpr double kJoinMicroseconds = 1.5, kJoinedSumsPerMicrosecond = 4e5;

}  // namespace

double estimate_time(const Dims& extents, const DotTiling& tiling, const GpuMachine& machine) {
  const int64_t runs = count_runs(extents).fixed();
  if (tiling.spread && runs > kMaxSpreadRuns) return std::numeric_limits<double>::infinity();
  const int64_t blocks = product(tiling.grid(extents)).fixed() * (tiling.spread ? runs : 1);
  const int64_t warps = ceil_div(blocks, machine.multiprocessors) * tiling.threads() / kWarp;
  const int64_t depth =
      tiling.spread || tiling.teams > 1 ? kChainRun : round_up(extents[kDepth], tiling.depth);
  const double loaded = tiling.thread_rows + tiling.thread_columns;
  const double staged = double(tiling.rows + tiling.columns) / tiling.team_size();
  const double issue = double(ceil_div(warps, machine.multiprocessor.warp_schedulers)) *
                       (sums_per_thread(tiling) + kIssueCyclesPerLoad * loaded);
  const double memory =
      double(warps) * (kSharedCyclesPerLoad * loaded + kSharedCyclesPerStagedElement * staged);
  const double joining = tiling.spread
                             ? kJoinMicroseconds + double(blocks) * tiling.rows * tiling.columns /
                                                       kJoinedSumsPerMicrosecond
                             : 0;
  return double(depth) * std::max(issue, memory) / kCyclesPerMicrosecond + joining;
}

double launch_time(const GpuMachine& machine) {
  return machine.cycles.launch / kCyclesPerMicrosecond;
}

std::vector<DotTiling> dot_tilings(const Kernel& kernel, const GpuMachine& machine) {
  constexpr int kMaxThreads = 256;
  const int64_t runs = count_runs(kernel.extents).high();
  const DType dtype = kernel[product_of(kernel)].dtype;
  const bool lean = dtype == DType::F32 && is_lean(kernel);
  const int max_sums = lean ? 128 : dtype == DType::F32 ? 64 : 16;

  std::vector<DotTiling> tilings;
  for (const Runs placement : {Runs::InTurn, Runs::Teams, Runs::Spread}) {
    if (placement != Runs::InTurn && runs == 1) break;
    for (DotTiling tiling : kTilings) {
      if (tiling.columns < kWarp && tiling.columns < kernel.extents[kN].high()) continue;
      tiling.teams = placement == Runs::Teams ? int(runs) : 1;
      tiling.spread = placement == Runs::Spread;
      tiling.shared_totals = placement == Runs::InTurn && runs > 1 && sums_per_thread(tiling) >= 64;
      if (!lean || placement == Runs::Teams) tiling.resident_blocks = 1;
      if (sums_per_thread(tiling) > max_sums || tiling.threads() > kMaxThreads ||
          shared_elements(tiling) * size_of(dtype) > machine.block.shared_bytes) {
        continue;
      }
      tilings.push_back(tiling);
    }
  }
  return tilings;
}

}  // namespace detc::cuda
