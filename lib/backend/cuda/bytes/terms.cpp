#include "backend/cuda/bytes/terms.h"

#include <bit>

#include "backend/emit/analysis.h"
#include "backend/llvm/ptx_inline.h"
#include "frontend/ir/products.h"
#include "support/text.h"

namespace detc::cuda {
namespace {

char sign_letter(DType dtype) { return is_signed(dtype) ? 's' : 'u'; }

}  // namespace

ByteProduct::ByteProduct(const Kernel& kernel)
    : product_(kernel[product_of(kernel)]),
      how_(kernel.bytes),
      a_dtype_(kernel[operand(byte_dot_operand::kA)].dtype) {}

bool ByteProduct::has_offsets() const {
  return std::ssize(product_.operands) > block_dot_operand::kBOffsets;
}

Reg ByteProduct::add_products(Reg sum, Reg a, Reg b) const {
  return inline_ptx(
      cat("dp4a.", sign_letter(a_dtype()), "32.", sign_letter(b_dtype()), "32 $0, $1, $2, $3;"),
      {a, b, sum}, 1, DType::I32);
}

// The binade reaches 2²² either way, and 32 products of bytes stay below 2²⁰.
Reg ByteProduct::term_start() { return constant(DType::I32, std::bit_cast<int32_t>(0x1.8p23F)); }

RowTerm ByteProduct::row_term(Reg a_scale, Reg a_sum) const {
  return {a_scale, bitcast(term_start() + a_sum * how_.zero, DType::F32),
          convert(a_sum, DType::F32) * a_scale};
}

Reg ByteProduct::add_term(Reg total, Reg sums, const RowTerm& row, Reg b_scales,
                          Reg b_offsets) const {
  total = fma(bitcast(sums, DType::F32) - row.origin, b_scales * row.scale, total);
  return has_offsets() ? fma(b_offsets, row.scaled_sum, total) : total;
}

}  // namespace detc::cuda
