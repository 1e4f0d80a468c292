#pragma once

#include "backend/llvm/code.h"
#include "frontend/ir/op.h"

// Indivisible accesses to an integer of 32 or 64 bits, in global or shared memory. Every thread of
// the device sees them, and they order no other access.
namespace detc::cuda {

/// Applies Add, Minimum or Maximum, and returns the value from before.
Reg atomic_update(Op op, Pointer address, Reg value);
/// Adds, and returns nothing. In shared memory, only the block's threads are sure to see it.
void atomic_add(Pointer address, Reg value);
/// Writes `value` if the integer is zero, and returns the value from before.
Reg atomic_claim(Pointer address, Reg value);
Reg atomic_load(Pointer address);
void atomic_store(Pointer address, Reg value);

}  // namespace detc::cuda
