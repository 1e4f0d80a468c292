#pragma once

#include "backend/elements.h"

// When a GPU thread can move neighbouring elements with one access.
namespace detc::cuda {

/// Memory moves in aligned pieces of this size.
inline constexpr int kSectorBytes = 32;

/// Whether the index is `lanes(width)` plus a multiple of the width.
bool is_whole_vector(const Index& index, int width);
/// Whether the index is one whole vector or one element, for each aligned `width` steps along the
/// axis.
bool keeps_vectors(const Kernel& kernel, const Index& index, int axis, int width);

/// Whether `padded_vector` computes `root` with no access narrower than the vector, but for
/// elements that all of its lanes share.
bool loads_vectors(const Kernel& kernel, ExprId root, int axis, int width);
/// `root` at a position with lanes: zero past the extent of `axis`, which is a whole number of
/// vectors, and unspecified past another. A vector that hangs over the end of a row is still one
/// load where the buffer has room for it, as packed weights have.
Reg padded_vector(Frame& frame, Position position, ExprId root, int axis);

}  // namespace detc::cuda
