#include "backend/cuda/tensor/tiling.h"

#include <algorithm>
#include <limits>

#include "backend/cuda/common/dot_runs.h"
#include "backend/cuda/tensor/mma.h"

namespace detc::cuda {
namespace {

constexpr int kHalfBytes = 2, kSumBytes = 4;
constexpr int kMaxThreads = 256;

/// A thread holds the sums of a run and the total of the runs
/// before, so 64×32 is the largest share that leaves a warp registers for its fragments.
constexpr TensorTiling kTilings[] = {
    {.rows = 128, .columns = 128, .warp_rows = 64, .warp_columns = 32, .depth = 64, .stages = 3},
    {.rows = 128, .columns = 64, .warp_rows = 64, .warp_columns = 32, .depth = 64, .stages = 3},
    {.rows = 64, .columns = 128, .warp_rows = 64, .warp_columns = 32, .depth = 64, .stages = 3},
    {.rows = 128, .columns = 64, .warp_rows = 32, .warp_columns = 32, .depth = 64, .stages = 4},
    {.rows = 64, .columns = 64, .warp_rows = 32, .warp_columns = 32, .depth = 64, .stages = 4},
    {.rows = 128, .columns = 32, .warp_rows = 32, .warp_columns = 32, .depth = 64, .stages = 4},
    {.rows = 32, .columns = 64, .warp_rows = 32, .warp_columns = 16, .depth = 64, .stages = 4},
    {.rows = 64, .columns = 32, .warp_rows = 32, .warp_columns = 16, .depth = 64, .stages = 4},
    {.rows = 32, .columns = 32, .warp_rows = 16, .warp_columns = 16, .depth = 64, .stages = 5},
    {.rows = 32, .columns = 32, .warp_rows = 32, .warp_columns = 32, .depth = 64, .stages = 3},
    {.rows = 64, .columns = 16, .warp_rows = 16, .warp_columns = 16, .depth = 64, .stages = 5},
    {.rows = 16, .columns = 64, .warp_rows = 16, .warp_columns = 16, .depth = 64, .stages = 5},
    {.rows = 16, .columns = 32, .warp_rows = 16, .warp_columns = 16, .depth = 64, .stages = 5},
    {.rows = 16, .columns = 16, .warp_rows = 16, .warp_columns = 16, .depth = 64, .stages = 5},
    {.rows = 16, .columns = 16, .warp_rows = 16, .warp_columns = 16, .depth = 64, .stages = 3},
};

/// A dot's shape and operands, under each way of cutting it up.
class TileCostModel {
 public:
  TileCostModel(const Shape& extents, const DotOperand& a, const DotOperand& b,
                const GpuMachine& machine)
      : extents_(extents), a_(a), b_(b), machine_(machine) {}

  /// With no more depth and stages than the dot can use.
  TensorTiling trimmed(TensorTiling tiling) const {
    if (extents_[kDepth].high() <= tiling.depth / 2 || !fits_registers(tiling)) tiling.depth /= 2;
    tiling.stages = int(std::min<int64_t>(tiling.stages, tiling.steps(extents_).high() + 1));
    return tiling;
  }

  bool fits(const TensorTiling& tiling) const {
    return tiling.threads() <= kMaxThreads && shared_bytes(tiling) <= machine_.block.shared_bytes &&
           fits_registers(tiling);
  }

  /// A score in cycles of the busiest multiprocessor. It ranks tilings, from the machine's nominal
  /// rates. Its own constants are estimates, and are fitted to no measurement.
  double cost(const TensorTiling& tiling, const Shape& at) const {
    constexpr int64_t kMaxWorkspaceBytes = 64 << 20;
    constexpr double kCyclesToStartBlock = 64, kCyclesToFillAndDrain = 1500, kCyclesToJoinTeam = 16;
    if (tiling.spread && workspace_bytes(at) > kMaxWorkspaceBytes) {
      return std::numeric_limits<double>::infinity();
    }
    const int64_t all_blocks = tiling.blocks(at).fixed();
    const int64_t blocks = ceil_div(all_blocks, machine_.multiprocessors);
    const auto waves = double(ceil_div(blocks, resident_blocks(tiling)));
    const auto slices = double(tiling.steps(at).fixed() * tiling.depth) / kMmaDepth;
    const double busy = double(blocks * tiling.teams) * team_load(tiling, all_blocks);
    const double joining =
        tiling.spread
            ? machine_.cycles.launch + 2 * workspace_bytes(at) / machine_.per_cycle.memory_bytes
            : kCyclesToJoinTeam * (tiling.teams - 1);
    const double ends = kCyclesToStartBlock + tiling.rows * tiling.columns * 2 * kSumBytes /
                                                  machine_.per_cycle.shared_bytes;
    return slices * std::max(busy, waves * latency(tiling)) + waves * kCyclesToFillAndDrain +
           double(blocks) * ends + joining;
  }

 private:
  /// Computed elements wait in registers for a whole step.
  bool fits_registers(const TensorTiling& tiling) const {
    const auto held = [&](const DotOperand& operand) {
      return operand.copy ? 0 : tiling.side(extents_, operand) * tiling.depth / tiling.team_size();
    };
    constexpr int kMostSumsWithRoom = 32 * 32, kHeldElements = 32;
    const int room = tiling.warp_rows * tiling.warp_columns > kMostSumsWithRoom ? 0 : kHeldElements;
    return held(a_) + held(b_) <= room;
  }

  int64_t shared_bytes(const TensorTiling& tiling) const {
    return tiling.staging_bytes(extents_, a_, b_) + tiling.exchange_size() * kSumBytes;
  }

  static double workspace_bytes(const Shape& at) {
    return double(count_runs(at).fixed() * kSumBytes) *
           double((at[kBatch] * at[kM] * at[kN]).fixed());
  }

  int64_t resident_blocks(const TensorTiling& tiling) const {
    constexpr int64_t kOtherRegisters = 64, kRegistersPerSum = 3;
    const int64_t registers =
        kOtherRegisters + kRegistersPerSum * tiling.warp_rows * tiling.warp_columns / kWarp;
    return std::min(machine_.multiprocessor.shared_bytes /
                        (shared_bytes(tiling) + machine_.block.reserved_shared_bytes),
                    machine_.multiprocessor.registers / (registers * tiling.threads()));
  }

  /// For one team's slice of depth 16: the cycles of whichever unit has most to do.
  double team_load(const TensorTiling& tiling, int64_t blocks) const {
    // The instructions for an element that passes through registers, in a vector or alone.
    constexpr double kVectorInstructions = 2, kScalarInstructions = 8;
    const GpuMachine::PerCycle& per_cycle = machine_.per_cycle;
    constexpr double kSliceBytes = kMmaDepth * kHalfBytes;
    // The second-level cache serves each multiprocessor faster while others are idle.
    const double cache_bytes_per_cycle =
        std::clamp(per_cycle.cache_bytes * double(machine_.multiprocessors) / double(blocks),
                   per_cycle.cache_bytes, per_cycle.peak_cache_bytes);
    const auto issued = [&](const DotOperand& operand) {
      const double per_element = operand.copy                   ? 0
                                 : operand.width == kMatrixSide ? kVectorInstructions
                                                                : kScalarInstructions;
      return per_element * tiling.side(extents_, operand) * kMmaDepth /
             (machine_.multiprocessor.warp_schedulers * kWarp);
    };
    const int fetched = tiling.side(extents_, a_) + tiling.side(extents_, b_);
    const int read = tiling.team_size() / kWarp * (tiling.warp_rows + tiling.warp_columns);
    return std::max({tiling.rows * tiling.columns * kMmaDepth / per_cycle.tensor_products,
                     (fetched + read) * kSliceBytes / per_cycle.shared_bytes,
                     fetched * kSliceBytes / cache_bytes_per_cycle}) +
           issued(a_) + issued(b_);
  }

  /// The least that a slice takes: one warp's products, or its part of the wait for memory.
  double latency(const TensorTiling& tiling) const {
    const GpuMachine::Cycles& cycles = machine_.cycles;
    const int products = tiling.warp_rows / kMmaRows * (tiling.warp_columns / kMmaColumns);
    const int in_flight = (a_.copy && b_.copy ? tiling.stages - 1 : 1) * tiling.depth;
    return std::max(cycles.mma_latency + products * cycles.mma_interval,
                    cycles.memory_latency * kMmaDepth / in_flight);
  }

  const Shape& extents_;
  const DotOperand &a_, &b_;
  const GpuMachine& machine_;
};

}  // namespace

int TensorTiling::team_size() const { return rows / warp_rows * (columns / warp_columns) * kWarp; }

Size TensorTiling::blocks(const Shape& extents) const {
  return product(grid(extents)) * (spread ? count_runs(extents) : 1);
}

Size TensorTiling::steps(const Shape& extents) const {
  if (!spread && teams == 1) return max(ceil_div(extents[kDepth], depth), 1);
  return (spread ? 1 : max(ceil_div(count_runs(extents), teams), 1)) * (kChainRun / depth);
}

int TensorTiling::side(const Shape& extents, const DotOperand& operand) const {
  const int whole = operand.side_axis == kM ? rows : columns;
  return operand.along_depth ? int(std::min<int64_t>(whole, extents[operand.side_axis].high()))
                             : whole;
}

int TensorTiling::slots(const Shape& extents, const DotOperand& operand) const {
  return int(std::min<int64_t>(operand.copy ? stages : 2, steps(extents).high()));
}

int64_t TensorTiling::staging_bytes(const Shape& extents, const DotOperand& a,
                                    const DotOperand& b) const {
  return std::max((ring_size(extents, a) + ring_size(extents, b)) * kHalfBytes,
                  int64_t{rows} * columns * kSumBytes);
}

std::vector<TensorTiling> tensor_tilings(const Shape& extents, const DotOperand& a,
                                         const DotOperand& b, const GpuMachine& machine) {
  const TileCostModel cost_model(extents, a, b, machine);
  std::vector<TensorTiling> tilings;
  const auto consider = [&](TensorTiling tiling, int teams, bool spread) {
    tiling.teams = teams;
    tiling.spread = spread;
    tiling = cost_model.trimmed(tiling);
    if (cost_model.fits(tiling)) tilings.push_back(tiling);
  };
  const int64_t runs = count_runs(extents).high();
  for (const TensorTiling& tiling : kTilings) {
    for (int teams = 1; teams <= std::min<int64_t>(runs, kMaxThreads / kWarp); ++teams) {
      consider(tiling, teams, false);
    }
    if (runs > 1) consider(tiling, 1, true);
  }
  return tilings;
}

double tensor_tiling_cost(const TensorTiling& tiling, const Dims& at, const Shape& extents,
                          const DotOperand& a, const DotOperand& b, const GpuMachine& machine) {
  return TileCostModel(extents, a, b, machine).cost(tiling, at);
}

}  // namespace detc::cuda
