#pragma once

#include "backend/emit/schedule.h"

// The products of bytes. A ByteDot and a BlockDot have the same schedules, and differ in what
// becomes of a term's sum: see terms.h.
namespace detc::cuda {

Schedule schedule_byte_dot(const Kernel& kernel, const GpuMachine& machine);

/// With `dp4a`, for few rows. A thread takes `rows` of them at once.
Schedule schedule_thin_byte_dot(const Kernel& kernel, int rows, const GpuMachine& machine);

}  // namespace detc::cuda
