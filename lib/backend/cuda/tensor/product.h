#pragma once

#include <span>

#include "backend/cuda/tensor/operand.h"
#include "backend/cuda/tensor/result_tile.h"

namespace detc::cuda {

class TileRing;

/// The side of the squares that a warp's share of a result is made of.
inline constexpr int kSquare = 16;
/// The sums that a thread has of one `mma`, which gives one half of a square.
inline constexpr int kSums = 4;

/// What a dot multiplies on tensor cores, and how. The pipeline of dot.cpp does the rest.
class TensorProduct {
 public:
  /// The part of a step's tiles that is multiplied at once.
  struct Slice {
    /// One for each of the operands.
    std::span<const TileRing> rings;
    Index step;
    /// In the tiles.
    int depth;
    /// The number in the warp.
    Index thread;
  };
  /// What a thread holds of a slice, for the rows or the columns of a square.
  using Fragment = std::vector<Reg>;

  virtual ~TensorProduct() = default;

  /// For the square's side that starts at this row or column of the tiles.
  virtual Fragment load_rows(const Slice& slice, const Index& row) const = 0;
  virtual Fragment load_columns(const Slice& slice, const Index& column) const = 0;
  /// `sums` plus the slice's products, for the half 0 or 1 of a square's columns.
  virtual Reg multiply(const Fragment& rows, const Fragment& columns, int half, Reg sums) const = 0;
  /// Stores the sums of both halves of the square with this corner.
  virtual void put(const ResultTile& tile, const Index& row, const Index& column,
                   const Index& thread, Reg first, Reg second) const = 0;

  std::vector<DotOperand> operands;
  int slice_depth = 0;
  /// Whether the order of addition can show, so that each run is summed apart.
  bool has_runs = true;
  /// For each of its sums, a thread needs about so many registers, and so many instructions in a
  /// slice besides the `mma`.
  int sum_registers = 2, sum_instructions = 0;
  /// Those that decode one of the elements of a column, in each warp that takes it.
  int64_t decode_instructions = 0;

 protected:
  /// Adds those that are not yet among the operands.
  void stage(const std::vector<DotOperand>& parts);

  /// What an expression is past the depth.
  enum class Past : uint8_t { Zero, Anything };
  /// `root`, computed from the operands that it needs, at a row or column of the tiles and step `k`
  /// of the slice. Lanes may lie along a column's side, or along steps that share their elements.
  Reg read(const Slice& slice, ExprId root, int axis, const Index& side, const Index& k,
           Past past = Past::Zero) const;
};

}  // namespace detc::cuda
