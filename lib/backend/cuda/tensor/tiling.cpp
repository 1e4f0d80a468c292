#include "backend/cuda/tensor/tiling.h"

#include <algorithm>
#include <limits>

#include "backend/cuda/common/dot_runs.h"
#include "backend/cuda/tensor/mma.h"

namespace detc::cuda {
namespace {

constexpr int kSumBytes = 4;
constexpr int kMaxThreads = 256, kFewestStages = 3;

/// The registers of a warp that may go to its sums, and leave it enough for its fragments.
constexpr int kMostSumRegisters = 64 * 64;

/// Their depths are for slices of kMmaDepth.
constexpr TensorTiling kTilings[] = {
    {.rows = 128, .columns = 128, .warp_rows = 64, .warp_columns = 64, .depth = 64, .stages = 3},
    {.rows = 128, .columns = 128, .warp_rows = 64, .warp_columns = 32, .depth = 64, .stages = 3},
    {.rows = 128, .columns = 64, .warp_rows = 64, .warp_columns = 32, .depth = 64, .stages = 3},
    {.rows = 64, .columns = 128, .warp_rows = 64, .warp_columns = 32, .depth = 64, .stages = 3},
    {.rows = 128, .columns = 64, .warp_rows = 32, .warp_columns = 32, .depth = 64, .stages = 4},
    {.rows = 64, .columns = 128, .warp_rows = 32, .warp_columns = 32, .depth = 64, .stages = 4},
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
  TileCostModel(const Shape& extents, const TensorProduct& product, const GpuMachine& machine)
      : extents_(extents), product_(product), machine_(machine) {}

  /// With no more depth and stages than the dot can use, or a block has room for.
  TensorTiling trimmed(TensorTiling tiling) const {
    tiling.depth *= product_.slice_depth / kMmaDepth;
    const auto fits_alone = [&](TensorTiling one) {
      one.teams = 1;
      return fits(one);
    };
    if (TensorTiling shorter = tiling; !fits_alone(tiling)) {
      shorter.stages = kFewestStages;
      if (fits_alone(shorter)) tiling = shorter;
    }
    if (extents_[kDepth].high() <= tiling.depth / 2 || !fits_alone(tiling)) tiling.depth /= 2;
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
    const auto slices = double(tiling.steps(at).fixed() * tiling.depth) / product_.slice_depth;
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
  int sum_registers(const TensorTiling& tiling) const {
    return tiling.warp_rows * tiling.warp_columns * product_.sum_registers;
  }

  /// Computed elements wait in registers for a whole step, and narrow copies need as many for their
  /// addresses. Scales and the like are too few to count.
  bool fits_registers(const TensorTiling& tiling) const {
    constexpr int kMostHeldBytes = 64;
    int held = 0;
    for (const DotOperand& operand : product_.operands) {
      // The largest share has few threads, and each would keep the conditions of many rows.
      if (tiling.warp_rows * tiling.warp_columns == kMostSumRegisters && operand.copy &&
          (operand.copy->padding || !operand.copy->conditions.empty())) {
        return false;
      }
      if ((operand.copy && operand.is_wide()) || operand.steps >= kMmaDepth) continue;
      held += tiling.side(extents_, operand) * operand.bytes(tiling.depth) / tiling.team_size();
    }
    const int spare = kMostSumRegisters - sum_registers(tiling);
    return spare >= 0 && held <= (spare > 0 ? kMostHeldBytes : 0);
  }

  int64_t shared_bytes(const TensorTiling& tiling) const {
    return tiling.staging_bytes(extents_, product_) + tiling.exchange_size() * kSumBytes;
  }

  static double workspace_bytes(const Shape& at) {
    return double(count_runs(at).fixed() * kSumBytes) *
           double((at[kBatch] * at[kM] * at[kN]).fixed());
  }

  int64_t resident_blocks(const TensorTiling& tiling) const {
    constexpr int64_t kOtherRegisters = 64;
    const int64_t registers = kOtherRegisters + sum_registers(tiling) * 3 / 2 / kWarp;
    return std::min(machine_.multiprocessor.shared_bytes /
                        (shared_bytes(tiling) + machine_.block.reserved_shared_bytes),
                    machine_.multiprocessor.registers / (registers * tiling.threads()));
  }

  /// What a warp computes in a slice, besides its `mma`.
  double warp_instructions(const TensorTiling& tiling) const {
    const int64_t per_column = int64_t{tiling.warp_rows} * product_.sum_instructions +
                               product_.slice_depth * product_.decode_instructions;
    return double(tiling.warp_columns * per_column) / kWarp;
  }

  /// For one team's slice: the cycles of whichever unit has most to do.
  double team_load(const TensorTiling& tiling, int64_t blocks) const {
    // The instructions for an element that passes through registers, in a vector or alone.
    constexpr double kVectorInstructions = 2, kScalarInstructions = 8;
    const GpuMachine::PerCycle& per_cycle = machine_.per_cycle;
    // The second-level cache serves each multiprocessor faster while others are idle.
    const double cache_bytes_per_cycle =
        std::clamp(per_cycle.cache_bytes * double(machine_.multiprocessors) / double(blocks),
                   per_cycle.cache_bytes, per_cycle.peak_cache_bytes);
    const double slices = double(tiling.depth) / product_.slice_depth;
    const double lanes_per_cycle = machine_.multiprocessor.warp_schedulers * kWarp;
    const int warps = tiling.team_size() / kWarp;
    double shared = 0, cached = 0, issued = 0;
    for (const DotOperand& operand : product_.operands) {
      const int side = tiling.side(extents_, operand), bytes = operand.bytes(tiling.depth);
      const int warp_side = operand.side_axis == kM ? tiling.warp_rows : tiling.warp_columns;
      shared += (side + warps * warp_side) * bytes;
      cached += side * (operand.along_depth ? std::max(bytes, kSectorBytes) : bytes);
      if (operand.copy) continue;
      const double move = operand.is_wide() ? kVectorInstructions : kScalarInstructions;
      issued +=
          (move + double(operand.decode_instructions)) * side * operand.elements(tiling.depth);
    }
    // A slice of any dtype takes a tensor core as long.
    const int sums = tiling.rows * tiling.columns;
    return std::max({sums * kMmaDepth / per_cycle.tensor_products,
                     warps * warp_instructions(tiling) / machine_.multiprocessor.warp_schedulers,
                     shared / slices / per_cycle.shared_bytes,
                     cached / slices / cache_bytes_per_cycle}) +
           issued / slices / lanes_per_cycle;
  }

  /// The least that a slice takes: one warp's products, or its part of the wait for memory.
  double latency(const TensorTiling& tiling) const {
    const GpuMachine::Cycles& cycles = machine_.cycles;
    const int products = tiling.warp_rows / kMmaRows * (tiling.warp_columns / kMmaColumns);
    const bool copies = std::ranges::all_of(
        product_.operands, [](const DotOperand& operand) { return operand.copy.has_value(); });
    const int in_flight = (copies ? tiling.stages - 1 : 1) * tiling.depth;
    double work = warp_instructions(tiling);
    for (const DotOperand& operand : product_.operands) {
      const int elements = tiling.side(extents_, operand) * product_.slice_depth;
      work += double(operand.decode_instructions * elements) / tiling.team_size();
    }
    return std::max(cycles.mma_latency + products * cycles.mma_interval + work,
                    cycles.memory_latency * product_.slice_depth / in_flight);
  }

  const Shape& extents_;
  const TensorProduct& product_;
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

int64_t TensorTiling::ring_bytes(const Shape& extents, const DotOperand& operand) const {
  const int tiles = teams * slots(extents, operand);
  return round_up(int64_t{tiles} * side(extents, operand) * operand.bytes(depth), kAccessBytes);
}

int64_t TensorTiling::staging_bytes(const Shape& extents, const TensorProduct& product) const {
  int64_t rings = 0;
  for (const DotOperand& operand : product.operands) rings += ring_bytes(extents, operand);
  return std::max(rings, int64_t{rows} * columns * kSumBytes);
}

std::vector<TensorTiling> tensor_tilings(const Shape& extents, const TensorProduct& product,
                                         const GpuMachine& machine) {
  const TileCostModel cost_model(extents, product, machine);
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
                          const TensorProduct& product, const GpuMachine& machine) {
  return TileCostModel(extents, product, machine).cost(tiling, at);
}

}  // namespace detc::cuda
