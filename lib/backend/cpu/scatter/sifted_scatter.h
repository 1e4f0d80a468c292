#pragma once

#include "backend/emit/frame.h"

// A scatter of single elements into a table beyond the first-level cache, where one core is held up
// by moving lines. Two tasks take the even and the odd slots, which shares out skewed slots too.
// Each reads all updates as vectors, and keeps its own.
namespace detc::cpu {

bool can_sift(const Kernel& kernel, const Target& target);
Schedule schedule_sifted_scatter(const Kernel& kernel);

}  // namespace detc::cpu
