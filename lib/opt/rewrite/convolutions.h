#pragma once

#include <optional>

#include "frontend/ir/builder.h"

namespace detc {

/// Whether a Dot multiplies each channel's small windows by one column of its own.
bool is_depthwise_convolution(Value dot);

/// A faster form of a Dot or a ByteDot whose left operand is a convolution's windows, if it has
/// one.
///
/// - A depthwise one has a single column to multiply by. It becomes the chain of products that it
///   is, which runs as a loop along whichever axis its input has innermost.
/// - Otherwise an input whose channels lie apart, or are too few to fill a vector, is first stored
///   padded and with its channels innermost. A window's rows are then contiguous.
/// - Bytes whose rows were padded to whole words are stored so.
std::optional<Value> reform_convolution(Value dot);

}  // namespace detc
