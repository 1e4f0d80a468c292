#include "backend/cuda/tensor/mma.h"

#include <numeric>

#include "backend/llvm/ptx_inline.h"
#include "support/error.h"

namespace detc::cuda {

Reg mma(DType half, Reg a, Reg b, Reg c) {
  DETC_ASSERT(half == DType::F16 || half == DType::BF16);
  DETC_ASSERT(a.width() == 4 && b.width() == 2 && c.width() == 4);
  return inline_ptx(
      cat("mma.sync.aligned.m16n8k16.row.col.f32.", half == DType::F16 ? "f16.f16" : "bf16.bf16",
          ".f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};"),
      {a, b, c}, 4, DType::F32);
}

Reg mma_on_bytes(DType a_dtype, DType b_dtype, Reg a, Reg b, Reg c) {
  DETC_ASSERT(a.width() == 2 * b.width() && b.width() <= 2 && c.width() == 4);
  const auto name = [](DType dtype) { return is_signed(dtype) ? ".s8" : ".u8"; };
  const bool is_deep = b.width() == 2;
  return inline_ptx(cat("mma.sync.aligned.m16n8k", is_deep ? 32 : 16, ".row.col.s32", name(a_dtype),
                        name(b_dtype), ".s32 {$0, $1, $2, $3}, ",
                        is_deep ? "{$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};"
                                : "{$4, $5}, {$6}, {$7, $8, $9, $10};"),
                    {a, b, c}, 4, DType::I32);
}

Reg load_matrices(Pointer row, int count, bool transposed) {
  std::string results = "$0";
  for (int i = 1; i < count; ++i) results += cat(", $", i);
  return inline_ptx(cat("ldmatrix.sync.aligned.m8n8.x", count, transposed ? ".trans" : "",
                        ".shared.b16 {", results, "}, [$", count, "];"),
                    {shared_address(row)}, count);
}

Reg pack_halves(Reg first, Reg second) {
  return convert(as_unsigned(first), DType::U32) | convert(as_unsigned(second), DType::U32) << 16;
}

// The banks hold 8 pieces. Rows of p pieces return to the same bank after 8 / gcd(p, 8) rows, and
// each time that they do, the pieces trade places within groups of gcd(p, 8).
Pointer SwizzledTile::at(const Index& row, const Index& column) const {
  if (columns_ < piece()) return frame_.address(start_, row * columns_ + column);
  const int group = std::gcd(columns_ / piece(), 8);
  const Index number = column / piece();
  const Index traded = frame_.variable(
      frame_.value(number % group) ^ frame_.value(row / (8 / group) % group), group);
  return frame_.address(
      start_, row * columns_ + (number / group * group + traded) * piece() + column % piece());
}

Reg SwizzledTile::load_square(const Index& row, const Index& column, const Index& thread,
                              bool down_first, bool transposed) const {
  const Index first = thread / 8 % 2, second = thread / 16;
  const Index own_row =
      frame_.clamp(row + thread % 8 + (down_first ? first : second) * kMatrixSide, rows_);
  return load_matrices(at(own_row, column + (down_first ? second : first) * piece()), 4,
                       transposed);
}

Reg SwizzledTile::load_a(const Index& row, const Index& column, const Index& thread,
                         Depth depth) const {
  return load_square(row, column, thread, depth == Depth::AlongRows, depth == Depth::AcrossRows);
}

Reg SwizzledTile::load_b(const Index& row, const Index& column, const Index& thread,
                         Depth depth) const {
  return load_square(row, column, thread, depth == Depth::AcrossRows, depth == Depth::AcrossRows);
}

}  // namespace detc::cuda
