#include "backend/cpu/primitives.h"

#include "backend/cpu/common/memory.h"
#include "backend/llvm/x86_intrinsics.h"
#include "frontend/ir/scalar.h"
#include "support/text.h"

namespace detc::cpu {
namespace {

class CpuPrimitives final : public Primitives {
 public:
  Reg thread_number() const override { return constant(DType::I32, 0); }
  Reg any_thread(Reg condition) const override { return condition; }

  void store_in_order(const Frame& frame, int parameter, Pointer address,
                      Reg value) const override {
    should_stream(frame.kernel(), parameter, value.width()) ? store_streaming(address, value)
                                                            : store(address, value);
  }

  Reg step_reciprocal(const Frame& frame, const Index& step, DType dtype) const override {
    std::vector<uint64_t> bits;
    for (int count = 1; count <= kLaneBlock / kLanes; ++count) {
      bits.push_back(bits_of(dtype == DType::F32 ? 1 / float(count) : 1 / double(count), dtype));
    }
    return load(frame.address(table(cat("reciprocals_", dtype), dtype, bits), step));
  }
};

}  // namespace

const Primitives& primitives() {
  static const CpuPrimitives kPrimitives;
  return kPrimitives;
}

}  // namespace detc::cpu
