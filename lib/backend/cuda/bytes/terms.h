#pragma once

#include "backend/emit/frame.h"

// The arithmetic of the products of bytes, which all of their schedules share.
namespace detc::cuda {

/// The steps along K that schedules take at a time. It is one or two terms of a BlockDot.
inline constexpr int kSlice = 32;

/// What a BlockDot's term needs of its row, as `f32`.
struct RowTerm {
  Reg scale;
  /// The sum of a term whose codes are all the zero.
  Reg origin;
  /// What multiplies the offset.
  Reg scaled_sum;
};

/// A kernel's product of bytes.
class ByteProduct {
 public:
  explicit ByteProduct(const Kernel& kernel);

  ExprId operand(int place) const { return product_.operands[place]; }
  /// That of the result.
  DType dtype() const { return product_.dtype; }
  /// Those of the bytes.
  DType a_dtype() const { return a_dtype_; }
  DType b_dtype() const { return in_blocks() ? DType::U8 : DType::I8; }
  bool in_blocks() const { return how_.block != 0; }
  bool has_offsets() const;
  /// The steps whose products one instruction may add: a BlockDot's term, or else a slice.
  int term_steps() const { return in_blocks() ? how_.block : kSlice; }

  /// `sum` plus the four products of two words: `dp4a`.
  Reg add_products(Reg sum, Reg a, Reg b) const;

  // A BlockDot's term. Its `i32` sum starts from the bits of an `f32` in whose binade the floats
  // are the integers. One exact subtraction then converts it, and takes off the codes' zero as
  // well. A GPU's conversion from an integer takes up to eight times as long.

  static Reg term_start();
  RowTerm row_term(Reg a_scale, Reg a_sum) const;
  /// `total` plus a term in each lane. `b_offsets` is ignored if there are none.
  Reg add_term(Reg total, Reg sums, const RowTerm& row, Reg b_scales, Reg b_offsets) const;

 private:
  const Expr& product_;
  const ByteDotAttributes& how_;
  const DType a_dtype_;
};

}  // namespace detc::cuda
