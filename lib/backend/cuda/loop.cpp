#include <limits>

#include "backend/analysis.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/schedules.h"
#include "backend/elements.h"

namespace detc::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kMaxWidth = 8;

/// The widest vector that never wraps around, and leaves enough threads to fill the device.
int choose_width(const Kernel& kernel) {
  const int64_t extent = kernel.extents[kElement];
  const int64_t run = straight_run(kernel, kElement);
  int width = std::min(kMaxWidth, kAccessBytes / widest_access(kernel, kElement));
  while (width > 1 &&
         ((run != extent && run % width != 0) || extent / width < kMultiprocessors * kThreads)) {
    width /= 2;
  }
  return width;
}

}  // namespace

// Neighbouring threads take neighbouring vectors.
Schedule schedule_loop(const Kernel& kernel) {
  const int64_t extent = kernel.extents[kElement];
  const int width = choose_width(kernel);
  const int64_t vectors = extent / width;
  // Narrow accesses need several in flight per thread.
  const bool narrow = width * widest_access(kernel, kElement) < kAccessBytes;
  const int repeats = narrow && vectors >= 16 * kMultiprocessors * kThreads ? 4 : 1;
  const int64_t per_block = kThreads * repeats;

  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), kThreads);
    const Index first = frame.task() * per_block + thread;
    const auto compute = [&](const Index& vector, int count) {
      std::vector<Elements> all;
      for (int i = 0; i < count; ++i) {
        const Index own = frame.variable(frame.value(vector + i * kThreads), vectors);
        all.emplace_back(frame, Position{own * width + lanes(width)});
        for (const Store& store : frame.kernel().stores) all.back()[store.value];
      }
      for (Elements& at : all) at.store_all();
    };
    const Bound all_inside{first + (repeats - 1) * kThreads, vectors};
    frame.only_if(all_inside, [&] { compute(first, repeats); });
    if (const Reg inside = frame.holds(all_inside); inside.defined() && repeats > 1) {
      if_then(~inside, [&] {
        frame.loop(repeats - 1, [&](const Index& i) {
          frame.only_if({first + i * kThreads, vectors}, [&] { compute(first + i * kThreads, 1); });
        });
      });
    }
    if (extent % width == 0) return;
    frame.only_if({first, extent % width},
                  [&] { Elements(frame, {first + vectors * width}).store_all(); });
  };
  return {"loop", {{ceil_div(vectors, per_block), emit, kThreads}}};
}

}  // namespace detc::cuda
