#pragma once

#include <optional>

#include "frontend/ir/builder.h"

namespace detc {

/// A faster form of a Dot whose left operand is a convolution's windows, if it has one.
///
/// - A depthwise one has a single column to multiply by. It becomes the chain of FMAs that it is,
///   which runs as a loop along whichever axis its input has innermost.
/// - Otherwise an input whose channels lie apart, or are too few to fill a vector, is first stored
///   padded and with its channels innermost. A window's rows are then contiguous.
std::optional<Value> reform_convolution(Value dot);

}  // namespace detc
