#include "backend/llvm/x86_intrinsics.h"

#include <llvm/IR/IntrinsicsX86.h>

#include "backend/llvm/emission.h"

namespace detc::cpu {
namespace {

constexpr int kNarrowestStreamBytes = 16;

void store_streaming_pieces(Pointer address, Reg value, int bytes) {
  llvm::MDNode* flag =
      llvm::MDNode::get(ir().getContext(), llvm::ConstantAsMetadata::get(ir().getInt32(1)));
  const int width = bytes / size_of(value.dtype());
  for (int first = 0; first < value.width(); first += width) {
    ir().CreateAlignedStore(sub_lanes(value, first, width).value(), (address + first).value(),
                            llvm::Align(bytes))
        ->setMetadata(llvm::LLVMContext::MD_nontemporal, flag);
  }
}

Reg mask_bits(Reg mask) {
  llvm::Value* bits = ir().CreateBitCast(mask.value(), ir().getIntNTy(mask.width()));
  return {ir().CreateZExt(bits, ir().getInt64Ty()), DType::I64};
}

/// For each mask of 8 lanes, the numbers of its true ones, a byte each.
std::vector<uint64_t> true_lanes() {
  std::vector<uint64_t> orders(256);
  for (size_t mask = 0; mask < orders.size(); ++mask) {
    for (int lane = 7; lane >= 0; --lane) {
      if ((mask >> lane & 1) != 0) orders[mask] = orders[mask] << 8 | lane;
    }
  }
  return orders;
}

}  // namespace

void store_streaming(Pointer address, Reg value) {
  current_emission->streams = true;
  const Reg number(ir().CreatePtrToInt(address.value(), ir().getInt64Ty()), DType::U64);
  const int widest =
      std::min(current_target().cpu().vector_bytes, value.width() * size_of(value.dtype()));
  if_then(
      number % widest == 0, [&] { store_streaming_pieces(address, value, widest); },
      [&] {
        if_then(
            number % kNarrowestStreamBytes == 0,
            [&] { store_streaming_pieces(address, value, kNarrowestStreamBytes); },
            [&] { store(address, value); });
      });
}

void fence_streaming_stores() {
  if (current_emission->streams) ir().CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {});
}

Reg count_lanes(Reg mask) { return count_ones(mask_bits(mask)); }

Reg compress(Reg x, Reg mask) {
  llvm::Value* words = bitcast(x, DType::U32).value();
  if (x.width() == 16) {
    words = ir().CreateIntrinsic(llvm::Intrinsic::x86_avx512_mask_compress, {words->getType()},
                                 {words, words, mask.value()});
  } else {
    const Pointer order = table("true_lanes", DType::U64, true_lanes()) + mask_bits(mask);
    words =
        ir().CreateIntrinsic(llvm::Intrinsic::x86_avx2_permd, {},
                             {words, convert(load(order.as(DType::U8), 8), DType::U32).value()});
  }
  return bitcast(Reg(words, DType::U32), x.dtype());
}

}  // namespace detc::cpu
