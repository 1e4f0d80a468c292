#pragma once

#include <optional>
#include <vector>

#include "opt/kernel/kernel.h"

namespace detc::cuda {

/// An expression that a dot on tensor cores stages in shared memory: how it lies in global memory,
/// and so how its tiles are fetched.
struct DotOperand {
  /// A dot's left operand for the axis kM, and its right one for kN. `ldmatrix` can transpose
  /// halves, so their tiles lie as they do in memory.
  static DotOperand of_halves(const Kernel& kernel, int axis);
  /// An expression of the row and the depth, with a row of the tile for each row. It has one value
  /// for each `steps` steps, or for more.
  static DotOperand in_rows(const Kernel& kernel, ExprId root, int steps);
  /// Likewise one of the depth and the column, whose tiles are cut into panels.
  static DotOperand in_columns(const Kernel& kernel, ExprId root, int steps);
  /// The loads that such an expression is computed from, if all can be copied. So a packed weight
  /// goes through shared memory as it is stored. Otherwise it is the expression itself.
  static std::vector<DotOperand> stored_columns(const Kernel& kernel, ExprId root, int steps);

  /// An operand that `cp.async` can move: an aligned load, with zeros where a condition fails.
  struct Copy {
    ExprId load;
    std::vector<ExprId> conditions;
    /// Within those, a Select that pads the load with another value, such as a zero point.
    std::optional<ExprId> padding;
  };

  int side_axis;
  ExprId root;
  DType dtype;
  /// Whether neighbours in a tile differ in depth, and not along the side.
  bool along_depth;
  /// Whether a tile's side is cut into panels, as a packed weight's is.
  bool in_panels = false;
  /// Whether a tile's neighbours are apart in memory, and its rows are adjacent there.
  bool is_turned = false;
  /// The steps along the depth that one element stands for.
  int steps = 1;
  /// The neighbours that a thread moves at once, in 4 to 16 bytes.
  int width = 1;
  /// Without one, elements are computed, and pass through registers.
  std::optional<Copy> copy;
  /// What each of those costs besides its move, if it is a packed weight's.
  int64_t decode_instructions = 0;

  int vector_axis() const { return along_depth ? kDepth : side_axis; }
  /// How far apart the neighbours are along that axis.
  int vector_step() const { return along_depth ? steps : 1; }
  bool is_wide() const;
  /// Those of one row or column, in so many steps along the depth.
  int elements(int depth) const { return (depth + steps - 1) / steps; }
  int bytes(int depth) const { return elements(depth) * size_of(dtype); }
};

}  // namespace detc::cuda
