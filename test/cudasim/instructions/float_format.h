#pragma once

#include "ptx/kernel.h"

// Any float type's values as doubles, which hold them all, and the way back in each rounding mode.
namespace cudasim {

/// The NaN that NVIDIA's hardware makes in a type narrower than f64: all ones but the sign.
inline uint64_t device_nan(Type type) { return (uint64_t{1} << (type.bits - 1)) - 1; }

/// One element's value. With `flush`, a subnormal is a zero.
double unpack_float(uint64_t bits, Type type, bool flush = false);
/// Rounds to one element of `type`. Only f64 keeps a NaN's bits.
uint64_t pack_float(double value, Type type, Rounding rounding);
/// Rounds ±magnitude · 2^exponent.
uint64_t pack_float(bool negative, uint64_t magnitude, int exponent, Type type, Rounding rounding);
/// Rounds to the instruction's type, and applies its `.ftz`, `.sat` and `.relu`.
uint64_t pack_result(const Instruction& instruction, double value);

}  // namespace cudasim
