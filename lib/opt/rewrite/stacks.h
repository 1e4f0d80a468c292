#pragma once

#include <optional>

#include "frontend/ir/builder.h"

namespace detc {

/// Matrices [B, K, N] that a run chooses from E alternatives, as a loop over layers or a mixture of
/// experts does. The *stack* of all of them depends on constants alone, and so can be packed.
struct Stack {
  Value all;  ///< [E * B, K, N].
  /// The Slice or Gather that takes one entry of a constant's first axis.
  Value choice;

  /// The chosen matrices of `packed`, which has as many as `all`.
  Value chosen(Value packed) const;
};

/// Nothing unless `matrices` is a weight but for one such choice. It may add nodes to the builder.
std::optional<Stack> find_stack(Value matrices);

}  // namespace detc
