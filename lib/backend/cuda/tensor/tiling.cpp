#include "backend/cuda/tensor/tiling.h"

#include <algorithm>
#include <limits>

#include "backend/cuda/tensor/mma.h"
#include "backend/llvm/gpu.h"

namespace detc::cuda {
namespace {

constexpr int kHalfBytes = 2, kSumBytes = 4;
constexpr int kMaxThreads = 256;
constexpr double kSharedBytesPerCycle = 128;

/// Among equals the first is taken. A thread holds the sums of a run and the total of the runs
/// before, so 64×32 is the largest share that leaves a warp registers for its fragments.
constexpr TensorTiling kTilings[] = {
    {128, 128, 64, 32, 64, 3}, {128, 64, 64, 32, 64, 3}, {64, 128, 64, 32, 64, 3},
    {128, 64, 32, 32, 64, 4},  {64, 64, 32, 32, 64, 4},  {128, 32, 32, 32, 64, 4},
    {32, 64, 32, 16, 64, 4},   {64, 32, 32, 16, 64, 4},  {32, 32, 16, 16, 64, 5},
    {32, 32, 32, 32, 64, 3},   {64, 16, 16, 16, 64, 5},  {16, 64, 16, 16, 64, 5},
    {16, 32, 16, 16, 64, 5},   {16, 16, 16, 16, 64, 5},  {16, 16, 16, 16, 64, 3},
};

/// A dot's shape and operands, under each way of cutting it up.
class TileCostModel {
 public:
  TileCostModel(const Dims& extents, const DotOperand& a, const DotOperand& b)
      : extents_(extents), a_(a), b_(b) {}

  /// With no more depth and stages than the dot can use.
  TensorTiling trimmed(TensorTiling tiling) const {
    if (extents_[kDepth] <= tiling.depth / 2 || !fits_registers(tiling)) tiling.depth /= 2;
    tiling.stages = int(std::min<int64_t>(tiling.stages, tiling.steps(extents_) + 1));
    return tiling;
  }

  bool fits(const TensorTiling& tiling) const {
    constexpr int64_t kMaxWorkspaceBytes = 64 << 20;
    return tiling.threads() <= kMaxThreads && shared_bytes(tiling) <= kMaxSharedBytes &&
           fits_registers(tiling) && (!tiling.spread || spread_bytes() <= kMaxWorkspaceBytes);
  }

  /// A score in cycles of the busiest multiprocessor. It ranks tilings, from an H100's nominal
  /// rates, and is fitted to no measurement.
  double cost(const TensorTiling& tiling) const {
    constexpr double kBlockStart = 64, kFillAndDrain = 1500;
    constexpr double kSecondLaunch = 4000, kDeviceBytesPerCycle = 2000;
    const int64_t blocks = ceil_div(tiling.blocks(extents_), kMultiprocessors);
    const auto waves = double(ceil_div(blocks, resident_blocks(tiling)));
    const auto slices = double(tiling.steps(extents_) * tiling.depth) / kMmaDepth;
    const double busy = double(blocks * tiling.teams) * team_load(tiling);
    const double joining = tiling.spread ? kSecondLaunch + 2 * spread_bytes() / kDeviceBytesPerCycle
                                         : 16.0 * (tiling.teams - 1);
    const double ends =
        kBlockStart + tiling.rows * tiling.columns * 2 * kSumBytes / kSharedBytesPerCycle;
    return slices * std::max(busy, waves * latency(tiling)) + waves * kFillAndDrain +
           double(blocks) * ends + joining;
  }

 private:
  /// Computed elements wait in registers for a whole step.
  bool fits_registers(const TensorTiling& tiling) const {
    const auto held = [&](const DotOperand& operand) {
      return operand.copy ? 0 : tiling.side(extents_, operand) * tiling.depth / tiling.team_size();
    };
    const int room = tiling.warp_rows * tiling.warp_columns > 32 * 32 ? 0 : 32;
    return held(a_) + held(b_) <= room;
  }

  int64_t shared_bytes(const TensorTiling& tiling) const {
    return tiling.staging_bytes(extents_, a_, b_) + tiling.exchange_size() * kSumBytes;
  }

  double spread_bytes() const {
    return double(count_runs(extents_) * kSumBytes) *
           double(extents_[kBatch] * extents_[kM] * extents_[kN]);
  }

  int64_t resident_blocks(const TensorTiling& tiling) const {
    constexpr int64_t kSharedBytes = 228 << 10, kReservedBytes = 1 << 10, kRegisters = 1 << 16;
    const int64_t registers = 64 + 3 * tiling.warp_rows * tiling.warp_columns / kWarp;
    return std::min(kSharedBytes / (shared_bytes(tiling) + kReservedBytes),
                    kRegisters / (registers * tiling.threads()));
  }

  /// For one team's slice of depth 16: the cycles of whichever unit has most to do.
  double team_load(const TensorTiling& tiling) const {
    constexpr double kProductsPerCycle = 1300;
    constexpr double kSliceBytes = kMmaDepth * kHalfBytes;
    // The second-level cache serves each multiprocessor faster while others are idle.
    const double cache_bytes_per_cycle =
        std::clamp(32.0 * kMultiprocessors / double(tiling.blocks(extents_)), 32.0, 64.0);
    const auto issued = [&](const DotOperand& operand) {
      const double per_element = operand.copy ? 0 : operand.width == kMatrixSide ? 2 : 8;
      return per_element * tiling.side(extents_, operand) * kMmaDepth / (4 * kWarp);
    };
    const int fetched = tiling.side(extents_, a_) + tiling.side(extents_, b_);
    const int read = tiling.team_size() / kWarp * (tiling.warp_rows + tiling.warp_columns);
    return std::max({tiling.rows * tiling.columns * kMmaDepth / kProductsPerCycle,
                     (fetched + read) * kSliceBytes / kSharedBytesPerCycle,
                     fetched * kSliceBytes / cache_bytes_per_cycle}) +
           issued(a_) + issued(b_);
  }

  /// The least that a slice takes: one warp's products, or its part of the wait for memory.
  double latency(const TensorTiling& tiling) const {
    constexpr double kMmaLatency = 32, kMmaInterval = 6, kMemoryLatency = 800;
    const int products = tiling.warp_rows / kMmaRows * (tiling.warp_columns / kMmaColumns);
    const int in_flight = (a_.copy && b_.copy ? tiling.stages - 1 : 1) * tiling.depth;
    return std::max(kMmaLatency + products * kMmaInterval, kMemoryLatency * kMmaDepth / in_flight);
  }

  const Dims& extents_;
  const DotOperand &a_, &b_;
};

}  // namespace

int TensorTiling::team_size() const { return rows / warp_rows * (columns / warp_columns) * kWarp; }

int64_t TensorTiling::blocks(const Dims& extents) const {
  return product(grid(extents)) * (spread ? count_runs(extents) : 1);
}

int64_t TensorTiling::steps(const Dims& extents) const {
  if (!spread && teams == 1) return ceil_div(extents[kDepth], depth);
  return (spread ? 1 : ceil_div(count_runs(extents), teams)) * (kChainRun / depth);
}

int TensorTiling::side(const Dims& extents, const DotOperand& operand) const {
  const int whole = operand.side_axis == kM ? rows : columns;
  return operand.along_depth ? int(std::min<int64_t>(whole, extents[operand.side_axis])) : whole;
}

int TensorTiling::slots(const Dims& extents, const DotOperand& operand) const {
  return int(std::min<int64_t>(operand.copy ? stages : 2, steps(extents)));
}

int64_t TensorTiling::staging_bytes(const Dims& extents, const DotOperand& a,
                                    const DotOperand& b) const {
  return std::max((ring_size(extents, a) + ring_size(extents, b)) * kHalfBytes,
                  int64_t{rows} * columns * kSumBytes);
}

TensorTiling choose_tensor_tiling(const Dims& extents, const DotOperand& a, const DotOperand& b) {
  const TileCostModel cost_model(extents, a, b);
  TensorTiling best{};
  double best_cost = std::numeric_limits<double>::infinity();
  const auto consider = [&](TensorTiling tiling, int teams, bool spread) {
    tiling.teams = teams;
    tiling.spread = spread;
    tiling = cost_model.trimmed(tiling);
    if (!cost_model.fits(tiling) || cost_model.cost(tiling) >= best_cost) return;
    best = tiling;
    best_cost = cost_model.cost(tiling);
  };
  const int64_t runs = count_runs(extents);
  for (const TensorTiling& tiling : kTilings) {
    for (int teams = 1; teams <= std::min<int64_t>(runs, kMaxThreads / kWarp); ++teams) {
      consider(tiling, teams, false);
    }
    if (runs > 1) consider(tiling, 1, true);
  }
  return best;
}

}  // namespace detc::cuda
