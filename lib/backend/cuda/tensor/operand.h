#pragma once

#include <optional>
#include <vector>

#include "opt/kernel/kernel.h"

namespace detc::cuda {

/// How one operand of a dot of halves lies in memory, and so how its tiles are fetched.
struct DotOperand {
  /// The left operand for the axis kM, and the right one for kN.
  DotOperand(const Kernel& kernel, int axis);

  /// An operand that `cp.async` can move: an aligned load, with zeros where a condition fails.
  struct Copy {
    ExprId load;
    std::vector<ExprId> conditions;
  };

  int side_axis;
  ExprId root;
  /// Whether neighbours in memory differ in depth, and not along the side.
  bool along_depth;
  /// Whether it is a packed weight, whose sides are cut into panels.
  bool in_panels = false;
  /// The neighbours that a thread moves at once.
  int width;
  /// Without one, elements are computed, and pass through registers.
  std::optional<Copy> copy;

  int vector_axis() const { return along_depth ? kDepth : side_axis; }
};

}  // namespace detc::cuda
