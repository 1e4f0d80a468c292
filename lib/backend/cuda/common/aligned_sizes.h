#pragma once

#include <functional>

#include "backend/emit/schedule.h"

// A GPU's vectors must be aligned, which a stride that is a range leaves to the run. The runs that
// align it get a schedule of their own, made from a form of the kernel in which that shows.
namespace detc::cuda {

using Scheduler = std::function<Schedule(const Kernel&)>;

Condition all_of(std::initializer_list<Condition> conditions);
/// That all of the sizes are multiples of the number.
Condition are_multiples(const Shape& sizes, int64_t number);
/// What `schedule` makes of the kernel if they are. It must run only there.
Schedule assuming_multiples(const Kernel& kernel, const Shape& sizes, int64_t number,
                            const Scheduler& schedule);

/// The ranged strides that keep some of the kernel's accesses from being vectors of this width.
Shape unaligned_strides(const Kernel& kernel, int width);
/// Schedules the kernel for the runs in which the width divides the strides, and for the others.
Schedule by_alignment(const Kernel& kernel, const Shape& strides, int width,
                      const Scheduler& schedule);

}  // namespace detc::cuda
