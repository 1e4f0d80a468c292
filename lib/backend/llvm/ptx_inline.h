#pragma once

#include "backend/llvm/code.h"

namespace detc::cuda {

/// Emits `text`, which LLVM keeps in its place among other such text, memory accesses and branches.
/// It writes the `width` lanes of the result as $0, $1, ..., and the operands' lanes are numbered
/// after those. All are `f32` or integers of 32 or 64 bits.
Reg inline_ptx(const std::string& text, const std::vector<Reg>& operands, int width = 0,
               DType result = DType::U32);

/// Pointers as operands: a `u32`, and a `u64`.
Reg shared_address(Pointer pointer);
Reg global_address(Pointer pointer);

}  // namespace detc::cuda
