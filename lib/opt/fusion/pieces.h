#pragma once

#include "opt/fusion/fusion.h"

namespace detc {

/// Whether a Loop or Reduction counts up to `limit` at most, each index from a start of its own.
bool indexes_within(const Kernel& kernel, int64_t limit);

/// Cuts each Loop along its elements, and each Reduction along its rows, into pieces that index
/// within `limit`. A long reduction's rows are its blocks by now, whose states lie in a buffer. A
/// kernel stays whole if that is of no use, as when one row alone reaches further. So does one
/// with ranged sizes, for which most pieces would be empty launches. Those index in 64 bits.
///
///   before:  loop over 3000:  y[i] = x[i]
///   after:   loop over 1504:  y[i] = x[i];  loop over 1496:  y[i + 1504] = x[i + 1504]
Program split_into_pieces(Program program, int64_t limit);

}  // namespace detc
