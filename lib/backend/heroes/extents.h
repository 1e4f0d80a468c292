#pragma once

#include <functional>

#include "backend/emit/schedule.h"

// How schedules cut up extents that a run may choose.
namespace detc {

/// The schedule that `make` gives, except at the sizes where the kernel's result is empty.
Schedule unless_empty(const Kernel& kernel, const std::function<Schedule()>& make);

/// Adds the steps of `later`, whose workspace starts where that of `schedule` does.
void append(Schedule& schedule, Schedule later);

/// `ceil_div` for an extent that is not empty. It is known to lie from 1 to the extent's bound,
/// whatever `each` is, so that an extent which never needs two parts needs no division.
inline Size parts_of(const Size& extent, const Size& each) {
  return max((extent - 1) / each, 0) + 1;
}

/// The longest vector of up to `most` elements, a power of two, that divides `extent` at all sizes.
int dividing_width(const Size& extent, int most);

/// The narrowest vector that holds `count` elements, at any sizes.
int width_for(const Size& count);
/// Move `count` elements, of which there are some, in such a vector. On a GPU they fill it.
Reg load_some(Frame& frame, Pointer address, const Size& count);
void store_some(Frame& frame, Pointer address, const Size& count, Reg value);

/// Covers [0, count) in order with batches of at most `most`, whose sizes are known while
/// compiling, so that `visit` can unroll them.
void for_each_batch(Frame& frame, const Size& count, int64_t most,
                    const std::function<void(const Index& first, int64_t size)>& visit);

}  // namespace detc
