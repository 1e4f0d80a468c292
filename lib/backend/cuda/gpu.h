#pragma once

#include "backend/code.h"

// What only a GPU's threads can do. Warp operations need all 32 threads of the warp.
namespace detc::cuda {

inline constexpr int kWarp = 32;
/// The widest access of one thread.
inline constexpr int kAccessBytes = 16;
/// Schedules are sized for an H100's multiprocessors.
inline constexpr int64_t kMultiprocessors = 132;
/// What a block may have on every supported GPU.
inline constexpr int64_t kMaxSharedBytes = 99 * 1024;

/// The thread's `i32` number in its block.
Reg thread_number();
void block_barrier();
/// `x` as the thread whose number in the warp differs by `mask`, bitwise, holds it.
Reg shuffle_xor(Reg x, int mask);

}  // namespace detc::cuda
