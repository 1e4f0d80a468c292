#pragma once

#include "frontend/ir/op.h"

namespace detc {

/// The result of an op that `is_elementary`, with the bits that compiled code gives. Only Pow and
/// Rem read `b`. A NaN result may have any payload.
float elementary(Op op, float a, float b = 0);
double elementary(Op op, double a, double b = 0);

/// The result of Op::Normal, likewise.
float normal_of_word(uint32_t word);

}  // namespace detc
