#include "backend/cuda/bytes/terms.h"

#include <bit>

#include "backend/emit/analysis.h"
#include "backend/llvm/ptx_inline.h"
#include "frontend/ir/products.h"
#include "support/text.h"

namespace detc::cuda {
namespace {

/// The lanes of a row's term.
constexpr int kScale = 0, kOrigin = 1, kScaledSum = 2;

char sign_letter(bool is_signed) { return is_signed ? 's' : 'u'; }

}  // namespace

ByteProduct::ByteProduct(const Kernel& kernel)
    : product_(kernel[product_of(kernel)]),
      how_(kernel.bytes),
      a_is_signed_(is_signed(kernel[operand(byte_dot_operand::kA)].dtype)) {}

bool ByteProduct::has_offsets() const {
  return std::ssize(product_.operands) > block_dot_operand::kBOffsets;
}

Reg ByteProduct::add_products(Reg sum, Reg a, Reg b) const {
  return inline_ptx(cat("dp4a.", sign_letter(a_is_signed_), "32.", sign_letter(!in_blocks()),
                        "32 $0, $1, $2, $3;"),
                    {a, b, sum}, 1, DType::I32);
}

// The binade reaches 2²² either way, and 32 products of bytes stay below 2²⁰.
Reg ByteProduct::term_start() { return constant(DType::I32, std::bit_cast<int32_t>(0x1.8p23F)); }

Reg ByteProduct::row_term(Reg a_scale, Reg a_sum) const {
  std::vector<Reg> lanes(row_width(), constant(DType::F32, 0));
  lanes[kScale] = a_scale;
  lanes[kOrigin] = bitcast(term_start() + a_sum * how_.zero, DType::F32);
  if (has_offsets()) lanes[kScaledSum] = convert(a_sum, DType::F32) * a_scale;
  return from_lanes(lanes);
}

Reg ByteProduct::add_term(Reg total, Reg sums, Reg row, Reg b_scales, Reg b_offsets) const {
  total = fma(bitcast(sums, DType::F32) - lane(row, kOrigin), b_scales * lane(row, kScale), total);
  return has_offsets() ? fma(b_offsets, lane(row, kScaledSum), total) : total;
}

}  // namespace detc::cuda
