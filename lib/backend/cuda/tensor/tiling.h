#pragma once

#include "backend/cuda/tensor/product.h"
#include "target/machine.h"

namespace detc::cuda {

/// How a dot on tensor cores is cut up: by rule from its shape and the machine, and never changing
/// a bit.
struct TensorTiling {
  /// A block's share of the result, and a warp's.
  int rows, columns;
  int warp_rows, warp_columns;
  /// The depth of the tiles that one step multiplies, and how many of them shared memory holds.
  int depth, stages;
  /// Each team of warps has tiles of its own, and in each round sums one run of the chain.
  int teams = 1;
  /// Whether each run has a block of its own, and a second launch adds up their sums.
  bool spread = false;

  int team_size() const;
  int threads() const { return teams * team_size(); }
  /// The tiles along the batch, the rows and the columns.
  Shape grid(const Shape& extents) const {
    return {extents[kBatch], ceil_div(extents[kM], rows), ceil_div(extents[kN], columns)};
  }
  Size blocks(const Shape& extents) const;
  /// Those of one block. There is one even at a depth of 0.
  Size steps(const Shape& extents) const;

  /// How much of the side an operand's tile has. A short one is not padded, if it can be helped.
  int side(const Shape& extents, const DotOperand& operand) const;
  /// The tiles of one team that are in shared memory at once.
  int slots(const Shape& extents, const DotOperand& operand) const;
  /// The room for those of all teams.
  int64_t ring_bytes(const Shape& extents, const DotOperand& operand) const;
  /// Shared memory holds the rings, and afterwards the result.
  int64_t staging_bytes(const Shape& extents, const TensorProduct& product) const;
  /// The elements through which the other teams pass their sums to the first.
  int64_t exchange_size() const { return int64_t{teams - 1} * rows * columns; }
};

/// Those that a dot can take at all of its sizes. Among equals the first is to be taken.
std::vector<TensorTiling> tensor_tilings(const Shape& extents, const TensorProduct& product,
                                         const GpuMachine& machine);

/// A score in cycles, for the run of that dot in which its extents are `at`.
double tensor_tiling_cost(const TensorTiling& tiling, const Dims& at, const Shape& extents,
                          const TensorProduct& product, const GpuMachine& machine);

}  // namespace detc::cuda
