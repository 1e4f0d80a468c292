#include "backend/cuda/primitives.h"

#include "backend/emit/frame.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

class GpuPrimitives final : public Primitives {
 public:
  Reg thread_number() const override { return cuda::thread_number(); }
  Reg any_thread(Reg condition) const override { return block_any(condition); }

  void store_in_order(const Frame&, int, Pointer address, Reg value) const override {
    store(address, value);
  }

  // The warp is the table.
  Reg step_reciprocal(const Frame& frame, const Index& step, DType dtype) const override {
    static_assert(kLaneBlock / kLanes <= kWarp);
    const Reg own = 1 / convert((thread_number() & (kWarp - 1)) + 1, dtype);
    return shuffle(own, frame.value(step));
  }
};

}  // namespace

const Primitives& primitives() {
  static const GpuPrimitives kPrimitives;
  return kPrimitives;
}

}  // namespace detc::cuda
