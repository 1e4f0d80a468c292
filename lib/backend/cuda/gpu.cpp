#include "backend/cuda/gpu.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "backend/llvm_state.h"

namespace detc::cuda {
namespace {

namespace Intrinsic = llvm::Intrinsic;

/// A warp shuffle of any dtype and width, as 32-bit words.
Reg shuffle_words(Intrinsic::ID id, Reg x, Reg selector) {
  if (x.width() > 1) {
    std::vector<Reg> lanes(x.width());
    for (int i = 0; i < x.width(); ++i) lanes[i] = shuffle_words(id, lane(x, i), selector);
    return from_lanes(lanes);
  }
  const Reg bits = bitcast(x, unsigned_of_size(size_of(x.dtype())));
  const auto exchange = [&](Reg part) {
    llvm::Value* word = convert(part, DType::U32).value();
    llvm::Value* all_threads = ir().getInt32(~0U);
    return convert(
        Reg(ir().CreateIntrinsic(id, {all_threads, word, selector.value(), ir().getInt32(31)}),
            DType::U32),
        bits.dtype());
  };
  const Reg low = exchange(bits);
  return bitcast(bits.dtype() == DType::U64 ? exchange(bits >> 32) << 32 | low : low, x.dtype());
}

}  // namespace

Reg thread_number() {
  return {ir().CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_tid_x, {}), DType::I32};
}

void block_barrier() {
  ir().CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all, {ir().getInt32(0)});
}

Reg shuffle_xor(Reg x, int mask) {
  return shuffle_words(Intrinsic::nvvm_shfl_sync_bfly_i32, x, constant(DType::I32, mask));
}

}  // namespace detc::cuda
