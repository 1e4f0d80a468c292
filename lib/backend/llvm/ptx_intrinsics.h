#pragma once

#include "backend/llvm/code.h"

// What only a GPU's threads can do. Warp operations need all 32 threads of the warp.
namespace detc::cuda {

/// The block's `i32` number in its launch.
Reg block_number();
/// The thread's `i32` number in its block.
Reg thread_number();
void block_barrier();
/// A barrier that also tells whether the `bool` of any of the block's threads is true.
Reg block_any(Reg condition);
/// Has `x` computed by this point. LLVM would sink that into the branch that uses it, and keep all
/// of its operands in registers until there.
void compute_now(Reg x);
/// Orders the memory accesses of a warp's threads, which shuffles and votes do not.
void warp_barrier();

/// `x` as the thread whose number in the warp differs by `mask`, bitwise, holds it.
Reg shuffle_xor(Reg x, int mask);
/// `x` as the thread with the number `source`, an integer scalar, holds it.
Reg shuffle(Reg x, Reg source);
/// `x` as the thread `distance` below holds it. The first `distance` threads get their own.
Reg shuffle_up(Reg x, int distance);
/// The sum of a 32-bit integer over the warp.
Reg warp_sum(Reg x);
/// A `u32` whose bit i is the `bool` of the warp's thread i.
Reg ballot(Reg condition);
/// A `u32` with a bit for each of the warp's threads whose `x` has the same low `bits` bits. It
/// takes one vote for each, whatever the values.
Reg match_low_bits(Reg x, int bits);
/// A `u32` with a bit for each of the warp's threads below this one.
Reg threads_below();

}  // namespace detc::cuda
