#pragma once

#include "backend/llvm/code.h"

// Instructions that only the x86 targets have.
namespace detc::cpu {

/// `store` that goes past the caches where the address is a multiple of 16, so that the lines need
/// not be read first. It pays only if such stores fill whole lines in turn.
void store_streaming(Pointer address, Reg value);
/// Ends a kernel: orders its streaming stores, if it has any, before the thread's later ones.
void fence_streaming_stores();

/// The number of true lanes, as an `i64`.
Reg count_lanes(Reg mask);
/// The lanes of `x` where `mask` holds, moved to the front. `x` fills a register with 4-byte lanes.
Reg compress(Reg x, Reg mask);

}  // namespace detc::cpu
