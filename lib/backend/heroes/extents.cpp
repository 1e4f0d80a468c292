#include "backend/heroes/extents.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace detc {
namespace {

/// Undefined if the elements fill their vector.
Reg live_lanes(Frame& frame, const Size& count) {
  const int width = width_for(count);
  return divides(width, count) ? Reg() : frame.holds({lanes(width), count});
}

}  // namespace

Schedule unless_empty(const Kernel& kernel, const std::function<Schedule()>& make) {
  return by_size(kernel.node.type.elements() <= 0, [] { return Schedule{}; }, make);
}

void append(Schedule& schedule, Schedule later) {
  std::ranges::move(later.steps, std::back_inserter(schedule.steps));
  schedule.workspace_bytes = std::max(schedule.workspace_bytes, later.workspace_bytes);
}

int dividing_width(const Size& extent, int most) {
  return int(std::gcd(fixed_factor(extent), most));
}

int width_for(const Size& count) { return int(std::bit_ceil(uint64_t(count.high()))); }

Reg load_some(Frame& frame, Pointer address, const Size& count) {
  const Reg mask = live_lanes(frame, count);
  return mask.defined() ? load_masked(address, mask) : load(address, width_for(count));
}

void store_some(Frame& frame, Pointer address, const Size& count, Reg value) {
  const Reg mask = live_lanes(frame, count);
  mask.defined() ? store_masked(address, value, mask) : store(address, value);
}

void for_each_batch(Frame& frame, const Size& count, int64_t most,
                    const std::function<void(const Index&, int64_t)>& visit) {
  constexpr int64_t kShortBatch = 4;
  const Size rest = count % most, done = count - rest;
  frame.loop(count / most, [&](const Index& number) { visit(number * most, most); });
  if (!rest.is_fixed()) {
    for_each_batch(frame, rest, most > kShortBatch ? kShortBatch : 1,
                   [&](const Index& first, int64_t size) { visit(first + done, size); });
  } else if (rest != 0) {
    visit(done, rest.fixed());
  }
}

}  // namespace detc
