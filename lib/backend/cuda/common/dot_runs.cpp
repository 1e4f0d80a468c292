#include "backend/cuda/common/dot_runs.h"

#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"

namespace detc::cuda {
namespace {

DType sum_dtype(const Kernel& kernel) { return kernel[product_of(kernel)].dtype; }

}  // namespace

Size spread_bytes(const Kernel& kernel, const Shape& shape) {
  return count_runs(kernel.extents) * product(shape) * size_of(sum_dtype(kernel));
}

Pointer spread_sum(Frame& frame, const Shape& shape, const Index& run, const Index& element) {
  return frame.address(frame.workspace().as(sum_dtype(frame.kernel())),
                       run * product(shape) + element);
}

Reg join_runs(Frame& frame, int width, int64_t batch,
              const std::function<Pointer(const Index& run)>& sum_of) {
  const Size runs = count_runs(frame.kernel().extents);
  // Starting from +0 has the effect of adding it last.
  const Variable total(splat(constant(sum_dtype(frame.kernel()), 0), width));
  const auto add = [&](const Index& first, const Size& count) {
    for (int64_t i = 0; i < count.high(); ++i) {
      frame.only_if({i, count}, [&] { total.set(total.get() + load(sum_of(first + i), width)); });
    }
  };
  frame.loop(runs / batch, [&](const Index& turn) { add(turn * batch, batch); });
  add(runs - runs % batch, runs % batch);
  return total.get();
}

void run_epilogue(Frame& frame, Position position, Reg total) {
  position[kN] = position[kN] + lanes(total.width());
  Elements at(frame, position);
  at.provide(product_of(frame.kernel()), total);
  at.store_all();
}

}  // namespace detc::cuda
