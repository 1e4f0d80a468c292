#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Multiplies bytes as bytes. It takes each Dot of 32-bit integers whose operands are widened
/// bytes, perhaps less zero points that are the same all along K. All sums wrap, so the terms of
/// the zero points can be taken out of the product.
///
///   before:  y = dot(convert(a) - za, convert(b) - zb)
///   after:   y = byte_dot(a, words(b), sums(b)) - za * sums(b) - sums(convert(a) - za) * zb
///
/// A weight is put on the right, and takes in its own zero point if it is then still a byte. Zeros
/// pad K, or a convolution's channels, to whole words. A product too small to pay for that is left.
Graph use_byte_dots(const Graph& graph);

}  // namespace detc
