#pragma once

#include "backend/llvm/code.h"

// Copies from global to shared memory that pass through no register: `cp.async`.
namespace detc::cuda {

/// Starts to copy `bytes` bytes: 4, 8 or 16, which both addresses are multiples of. `present` is an
/// `i32` that says how many of them are read, or a `bool` for all or none. The rest become zeros,
/// and if none is read, `from` may be any aligned address.
void copy_async(Pointer to, Pointer from, int bytes, Reg present = {});
/// Makes a group of the copies that this thread has started since the last group. It may be empty.
void commit_copies();
/// Waits for all but this thread's newest `pending` groups. Other threads see the bytes after a
/// barrier.
void wait_for_copies(int pending);

}  // namespace detc::cuda
