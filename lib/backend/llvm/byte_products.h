#pragma once

#include "backend/llvm/code.h"

// The CPUs' instructions for products of bytes, by `ByteProducts`. Each operand fills a register.
// Bytes come as words: `u32` lanes of four.
namespace detc::cpu {

/// Vnni and DotProd: adds to each `i32` lane the four products of its bytes in `x` and `y`. Those
/// of `y` are signed. Those of `x` are unsigned for Vnni, and signed for DotProd. `x` may be a
/// scalar.
Reg add_byte_products(Reg sums, Reg x, Reg y);

/// Pairs and Vnni: `i16` sums of two neighbouring products of an unsigned and a signed byte. A sum
/// that does not fit saturates.
Reg byte_pair_products(Reg unsigned_bytes, Reg signed_bytes);
/// Pairs and Vnni: `i32` sums of two neighbouring products of `i16` lanes.
Reg half_pair_products(Reg x, Reg y);

/// Widening and DotProd: `i32` sums of two neighbouring `i16` lanes.
Reg half_pair_sums(Reg x);

/// The `i32` sums, which LLVM will not regroup with later terms. That would shorten their chains,
/// and take more registers than a tile leaves.
Reg settled(Reg sums);

}  // namespace detc::cpu
