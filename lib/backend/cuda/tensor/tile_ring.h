#pragma once

#include "backend/cuda/tensor/mma.h"
#include "backend/cuda/tensor/tiling.h"

namespace detc::cuda {

/// One operand's tiles on their way from global memory to one team's fragments, through a ring of
/// slots in shared memory. Copies run `stages - 1` steps ahead, and each step is one of their
/// groups. A computed tile is fetched two steps ahead, and waits one of them in registers.
class TileRing {
 public:
  /// Where the team is in the dot.
  struct Place {
    Position corner;
    Index team;
    Index member;  ///< The thread's number in the team.
    /// The depth at which a step's tile starts.
    std::function<Index(const Index&)> depth_of;
  };

  /// `memory` has room for `tiling.ring_bytes`.
  TileRing(Frame& frame, const TensorTiling& tiling, const DotOperand& operand, const Place& place,
           Pointer memory);

  /// Does what comes before the first step, for each `stage` below `stages - 1` in turn.
  void prime(int stage) const;
  /// Does one of the `parts` of a step's work for later steps. The slot of the step before must be
  /// free, and the next step's is whole after this step's barrier.
  void refill(const Index& step, int part, int parts) const;
  /// 16 rows or columns from `side` on, for the slice at `depth` in the step's tile, as `mma` takes
  /// this operand.
  Reg square(const Index& step, const Index& side, int depth) const;
  /// The tile's element there, with `width - 1` neighbours if those lie along the side.
  Reg elements(const Index& step, const Index& side, const Index& depth, int width) const;
  /// Where the step's tiles start in the dot.
  Position corner(const Index& step) const;
  Frame& frame() const { return frame_; }

 private:
  /// One vector of each tile that this thread moves.
  struct Share {
    Bound exists;
    Index row, column;  ///< In the slot.
    Variable held;      ///< Unused by a copy.
  };

  Pointer slot(const Index& step) const;
  Pointer at(const Index& step, const Index& row, const Index& column) const;
  /// The row and the column in a slot.
  std::pair<Index, Index> locate(const Index& side, const Index& depth) const;
  Position position(const Share& share, const Index& step) const;
  void copy(const Share& share, const Index& step) const;
  void fetch(const Share& share, const Index& step) const;
  void deposit(const Share& share, const Index& step) const;

  Frame& frame_;
  const DotOperand& operand_;
  const Place& place_;
  const Pointer memory_;
  /// Of a tile, in elements.
  const int depth_;
  const int stages_, slots_;
  const Size steps_;
  /// Of a slot. Panels lie one below the other, as they do in global memory.
  const int columns_, rows_;
  const int width_;
  std::vector<Share> shares_;
};

}  // namespace detc::cuda
