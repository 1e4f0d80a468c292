#pragma once

#include <cstdint>

#include "frontend/ir/op.h"

// Elements are their bits, zero-extended.
namespace detc::interpreter {

/// Any elementwise op but Select, Convert and Bitcast, on operands of `dtype`.
uint64_t apply(Op op, DType dtype, uint64_t a, uint64_t b = 0, uint64_t c = 0);

bool is_nan(uint64_t bits, DType dtype);

/// Orders elements as sorts do: -0 equals +0, and every NaN is the largest.
uint64_t sort_key(uint64_t bits, DType dtype);

}  // namespace detc::interpreter
