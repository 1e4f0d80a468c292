#include "backend/llvm/byte_products.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <utility>

#include "backend/llvm/emission.h"

namespace detc::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;

llvm::Value* bytes(Reg words) { return relane(words, DType::U8).value(); }

intrinsic::ID by_width(intrinsic::ID narrow, intrinsic::ID wide) {
  return current_target().cpu().vector_bytes == 64 ? wide : narrow;
}

/// Hides a scalar's load from LLVM, which would repeat it as it loads, in a vector pipeline.
Reg repeated_lane(Reg word) {
  constexpr int kWidth = 4;
  llvm::Value* empty = llvm::PoisonValue::get(register_type(DType::I32, kWidth));
  const Reg first =
      settled({ir().CreateInsertElement(empty, word.value(), uint64_t{0}), DType::I32});
  return pick_lanes(first, first, std::vector(kWidth, 0));
}

}  // namespace

Reg add_byte_products(Reg sums, Reg x, Reg y) {
  if (current_target().cpu().byte_products == ByteProducts::DotProd) {
    if (x.width() == 1) x = std::exchange(y, repeated_lane(x));  // Only the last can be a lane.
    const std::vector<llvm::Value*> operands = {sums.value(), bytes(x), bytes(y)};
    return {ir().CreateIntrinsic(intrinsic::aarch64_neon_sdot,
                                 {operands[0]->getType(), operands[1]->getType()}, operands),
            DType::I32};
  }
  const auto id = by_width(intrinsic::x86_avx512_vpdpbusd_256, intrinsic::x86_avx512_vpdpbusd_512);
  return {ir().CreateIntrinsic(id, {}, {sums.value(), bytes(splat(x, sums.width())), bytes(y)}),
          DType::I32};
}

Reg byte_pair_products(Reg unsigned_bytes, Reg signed_bytes) {
  const auto id = by_width(intrinsic::x86_avx2_pmadd_ub_sw, intrinsic::x86_avx512_pmaddubs_w_512);
  return {ir().CreateIntrinsic(id, {}, {bytes(unsigned_bytes), bytes(signed_bytes)}), DType::I16};
}

Reg half_pair_products(Reg x, Reg y) {
  const auto id = by_width(intrinsic::x86_avx2_pmadd_wd, intrinsic::x86_avx512_pmaddw_d_512);
  return {ir().CreateIntrinsic(id, {}, {x.value(), y.value()}), DType::I32};
}

Reg half_pair_sums(Reg x) {
  llvm::Type* sums = register_type(DType::I32, x.width() / 2);
  return {ir().CreateIntrinsic(intrinsic::aarch64_neon_saddlp, {sums, x.value()->getType()},
                               {x.value()}),
          DType::I32};
}

Reg settled(Reg sums) {
  llvm::Value* bits = bitcast(sums, DType::F32).value();  // Only floats have a fence.
  return bitcast({ir().CreateArithmeticFence(bits, bits->getType()), DType::F32}, DType::I32);
}

}  // namespace detc::cpu
