#include "backend/llvm/ptx_intrinsics.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "backend/llvm/emission.h"
#include "support/error.h"

namespace detc::cuda {
namespace {

namespace Intrinsic = llvm::Intrinsic;

llvm::Value* all_threads() { return ir().getInt32(~0U); }

/// A warp shuffle of any dtype and width, as 32-bit words.
Reg shuffle_words(Intrinsic::ID id, Reg x, Reg selector) {
  if (x.width() > 1) {
    std::vector<Reg> lanes(x.width());
    for (int i = 0; i < x.width(); ++i) lanes[i] = shuffle_words(id, lane(x, i), selector);
    return from_lanes(lanes);
  }
  const Reg bits = as_unsigned(x);
  llvm::Value* last_source = ir().getInt32(id == Intrinsic::nvvm_shfl_sync_up_i32 ? 0 : kWarp - 1);
  const auto exchange = [&](Reg part) {
    llvm::Value* word = convert(part, DType::U32).value();
    return convert(
        Reg(ir().CreateIntrinsic(id, {all_threads(), word, selector.value(), last_source}),
            DType::U32),
        bits.dtype());
  };
  const Reg low = exchange(bits);
  return bitcast(bits.dtype() == DType::U64 ? exchange(bits >> 32) << 32 | low : low, x.dtype());
}

}  // namespace

Reg block_number() {
  return {ir().CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_ctaid_x, {}), DType::I32};
}

Reg thread_number() {
  return {ir().CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_tid_x, {}), DType::I32};
}

void compute_now(Reg x) {
  for (int i = 0; i < x.width(); ++i) {
    const Reg bits = as_unsigned(lane(x, i));
    llvm::Value* word = convert(bits, size_of(x.dtype()) == 8 ? DType::U64 : DType::U32).value();
    auto* type = llvm::FunctionType::get(ir().getVoidTy(), {word->getType()}, false);
    const char* constraint = size_of(x.dtype()) == 8 ? "l" : "r";
    ir().CreateCall(llvm::InlineAsm::get(type, "", constraint, /*hasSideEffects=*/true), {word});
  }
}

void block_barrier() {
  ir().CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all, {ir().getInt32(0)});
}

Reg block_any(Reg condition) {
  return {ir().CreateIntrinsic(Intrinsic::nvvm_barrier_cta_red_or_aligned_all,
                               {ir().getInt32(0), condition.value()}),
          DType::Bool};
}

void warp_barrier() { ir().CreateIntrinsic(Intrinsic::nvvm_bar_warp_sync, {all_threads()}); }

Reg shuffle_xor(Reg x, int mask) {
  return shuffle_words(Intrinsic::nvvm_shfl_sync_bfly_i32, x, constant(DType::I32, mask));
}

Reg shuffle(Reg x, Reg source) {
  return shuffle_words(Intrinsic::nvvm_shfl_sync_idx_i32, x, convert(source, DType::I32));
}

Reg shuffle_up(Reg x, int distance) {
  return shuffle_words(Intrinsic::nvvm_shfl_sync_up_i32, x, constant(DType::I32, distance));
}

Reg warp_sum(Reg x) {
  return {ir().CreateIntrinsic(Intrinsic::nvvm_redux_sync_add, {x.value(), all_threads()}),
          x.dtype()};
}

Reg ballot(Reg condition) {
  return {
      ir().CreateIntrinsic(Intrinsic::nvvm_vote_ballot_sync, {all_threads(), condition.value()}),
      DType::U32};
}

Reg match_low_bits(Reg x, int bits) {
  // As text, since `ptxas` makes half as many instructions of this form as of what LLVM prefers.
  std::string text = "{ .reg .pred set; .reg .b32 votes; mov.b32 $0, -1;";
  for (int bit = 0; bit < bits; ++bit) {
    text += cat("\n\tand.b32 votes, $1, ", 1U << bit, "; setp.ne.u32 set, votes, 0;",
                " vote.sync.ballot.b32 votes, set, -1; @!set not.b32 votes, votes;",
                " and.b32 $0, $0, votes;");
  }
  llvm::Type* word = ir().getInt32Ty();
  llvm::CallInst* call =
      ir().CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(word, {word}, false),
                                           text + " }", "=&r,r", /*hasSideEffects=*/true),
                      {x.value()});
  call->setConvergent();
  return {call, DType::U32};
}

Reg threads_below() {
  return {ir().CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_lanemask_lt, {}), DType::U32};
}

}  // namespace detc::cuda
