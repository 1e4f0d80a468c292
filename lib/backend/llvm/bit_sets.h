#pragma once

#include "backend/llvm/code.h"

// Sets of up to 64 members, each held in a `u64` scalar.
namespace detc {

/// Bit i is lane i of `condition`.
Reg lane_bits(Reg condition);
/// The lowest `count` bits, for any signed integer: none below 0, and all above 64.
Reg low_bits(Reg count);
/// The place of the highest set bit plus one, or 0, as an `i32`.
Reg bit_width(Reg bits);

}  // namespace detc
