#pragma once

#include "backend/emit/schedule.h"

// The products of bytes. A ByteDot and a BlockDot have the same schedules, and differ in what
// becomes of a term's sum: see terms.h. Those sums are exact, so every profile has these kernels.
namespace detc::cuda {

/// With up to this many rows, `dp4a` multiplies weights as fast as memory delivers them.
inline constexpr int kThinByteRows = 4;

Schedule schedule_byte_dot(const Kernel& kernel, const GpuMachine& machine);

/// With `dp4a`, for the runs with at most kThinByteRows rows.
Schedule schedule_thin_byte_dot(const Kernel& kernel, const GpuMachine& machine);
/// With `mma.sync`, for the other runs.
Schedule schedule_tensor_byte_dot(const Kernel& kernel, const GpuMachine& machine);

}  // namespace detc::cuda
