#pragma once

#include <cstdint>
#include <span>

#include "target/profile.h"

namespace detc::interpreter {

/// What the profile's tensor cores make of `accumulator + a[0]·b[0] + a[1]·b[1] + ...`: a block at
/// a time, and the last one may be short. `a` and `b` hold equally many elements of the half
/// `dtype`. The accumulator and the result are the bits of an `f32`, and a NaN result is canonical.
uint32_t tensor_core_sum(Profile profile, DType dtype, std::span<const uint16_t> a,
                         std::span<const uint16_t> b, uint32_t accumulator = 0);

}  // namespace detc::interpreter
