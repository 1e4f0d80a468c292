#pragma once

#include "backend/emit/elements.h"

// When a GPU thread can move neighbouring elements with one access.
namespace detc::cuda {

/// The place that thread or item `number` takes in a line of `length` elements, a power of two. The
/// line is dealt out from a point at which memory is aligned, and wraps around, so that no two
/// warps share a sector. `start` is its first element's index in memory: any gives each place once.
Index rotated(Frame& frame, const Index& number, const Index& start, int length);
/// An access's index at a position, as such a `start`. Zero if it depends on data.
Index start_of(const Index& index, const Position& position);

/// Whether the index is `lanes(width)` plus a multiple of the width.
bool is_whole_vector(const Index& index, int width);
/// Whether the index is one whole vector or one element, for each aligned `width` steps along the
/// axis.
bool keeps_vectors(const Kernel& kernel, const Index& index, int axis, int width);

/// Whether `padded_vector` computes `root` with no access narrower than the vector, but for
/// elements that all of its lanes share.
bool loads_vectors(const Kernel& kernel, ExprId root, int axis, int width);
/// The elements at a position, with those loads of `root` done that need no mask there. So a vector
/// that hangs over the end of a row is one load where the buffer has room, as packed weights have.
Elements with_safe_vectors(Frame& frame, Position position, ExprId root);
/// `root` at a position with lanes, loaded in that way: zero past the extent of `axis`, which is a
/// whole number of vectors, and unspecified past another.
Reg padded_vector(Frame& frame, const Position& position, ExprId root, int axis);

}  // namespace detc::cuda
