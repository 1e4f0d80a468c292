#include "backend/llvm/bit_sets.h"

#include "backend/llvm/emission.h"

namespace detc {

Reg lane_bits(Reg condition) {
  llvm::Value* packed = ir().CreateBitCast(condition.value(), ir().getIntNTy(condition.width()));
  return {ir().CreateZExt(packed, ir().getInt64Ty()), DType::U64};
}

Reg low_bits(Reg count) {
  const Reg all = constant(DType::U64, -1);
  const Reg places = convert(maximum(count, constant(count.dtype(), 0)) & 63, DType::U64);
  return select(count < 64, ~(all << places), all);
}

Reg bit_width(Reg bits) {
  llvm::Value* zeros =
      ir().CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, bits.value(), ir().getFalse());
  return 64 - convert(Reg(zeros, DType::U64), DType::I32);
}

}  // namespace detc
