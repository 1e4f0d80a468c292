#pragma once

#include "backend/heroes/scan.h"

namespace detc::cpu {

Schedule schedule_scan(const Kernel& kernel, const CpuMachine& machine);

/// Ask for the memory of `count` elements that the sweep will read or write, from `first` on. It
/// counts through the whole array, and may lie past its end.
void prefetch_terms(Frame& frame, const Sweep& sweep, const Index& first, int64_t count);
void prefetch_prefixes(Frame& frame, const Sweep& sweep, const Index& first, int64_t count);

}  // namespace detc::cpu
