#pragma once

#include "opt/rewrite/weights.h"

// A right operand [B, K, N] is stored in *panels* [B, N / 16, K, 16], in which kernels read it from
// start to end. Views lead back to the operand.
namespace detc {

/// The columns in each panel of an operand with this many. A very narrow one is not padded.
int64_t panel_width(int64_t columns);

/// The matrices [B, K, columns] that `panels` holds.
Value out_of_panels(Value panels, const Size& columns);

/// A constant with what `pack` makes of `matrices`. If those join whole panels, it is still a
/// concatenation, so that a variant that leaves them apart finds each inside it.
Value packed_by_parts(Value matrices, Contents& contents, const std::function<Value(Value)>& pack);

/// The same matrices, which depend on constants alone, stored in panels of their own dtype.
Value in_panels(Value matrices, Contents& contents);

/// The weight with each of its leaves in panels. Codes get only the bits that they need.
Value in_panels(const Weight& weight, const Shape& shape, Contents& contents);

}  // namespace detc
