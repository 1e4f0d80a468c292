#pragma once

#include "backend/emit/frame.h"

// The arithmetic of the products of bytes, which all of their schedules share.
namespace detc::cuda {

/// The steps along K that schedules take at a time. It is one or two terms of a BlockDot.
inline constexpr int kSlice = 32;

/// A kernel's product of bytes.
class ByteProduct {
 public:
  explicit ByteProduct(const Kernel& kernel);

  ExprId operand(int place) const { return product_.operands[place]; }
  /// That of the result.
  DType dtype() const { return product_.dtype; }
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
  /// What a term needs of a row, as `row_width` lanes of `f32`.
  Reg row_term(Reg a_scale, Reg a_sum) const;
  int row_width() const { return has_offsets() ? 4 : 2; }
  /// `total` plus the terms of some columns. `b_offsets` is undefined if there are none.
  Reg add_term(Reg total, Reg sums, Reg row, Reg b_scales, Reg b_offsets) const;

 private:
  const Expr& product_;
  const ByteDotAttributes& how_;
  const bool a_is_signed_;
};

}  // namespace detc::cuda
