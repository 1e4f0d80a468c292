#pragma once

#include <cstdint>
#include <string>

#include "tensor/dtype.h"

namespace detc {

/// The primitives. The graph format's other ops are lowered to these by the frontend. Every node
/// has one result. `attributes.h` gives the meaning of those that are not elementwise.
enum class Op : uint8_t {
  Input,
  Constant,
  Size,
  Iota,
  Philox,

  // Control: see control_flow.h. No pass after `split_into_stages` meets these.
  Measure,
  Carried,
  Final,
  Stacked,
  Joined,

  // Elementwise: every operand has the result's shape.
  Neg,
  Abs,
  Sign,
  Floor,
  Ceil,
  Round,
  Trunc,
  Sqrt,
  IsFinite,
  Not,
  Normal,  ///< The `f32` normal variate that a random `u32` stands for.
  Rsqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Tanh,
  Sigmoid,
  Erf,
  Sin,
  Cos,
  Pow,
  Rem,
  Add,
  Sub,
  Mul,
  Div,
  Minimum,
  Maximum,
  And,
  Or,
  Xor,
  Shl,
  Shr,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
  Fma,
  Select,
  Convert,  ///< To its own dtype, it only makes NaNs canonical.
  Bitcast,

  // Views: each element is an element of an operand, bit for bit.
  Reshape,
  Transpose,
  Broadcast,
  Slice,
  Reverse,
  Window,
  Concat,
  Pad,
  Check,
  Gather,
  DynamicUpdateSlice,

  // Heroes: each picks its kernel's schedule.
  Reduce,
  Dot,
  ByteDot,
  BlockDot,
  Attention,
  Scan,
  ArgMin,
  ArgMax,
  ArgSort,
  TopK,
  Scatter,
  RowScatter,
};

constexpr bool is_control(Op op) { return op >= Op::Measure && op <= Op::Joined; }
/// Whether it brings a value out of a region.
constexpr bool is_exit(Op op) { return op >= Op::Final && op <= Op::Joined; }
constexpr bool is_elementwise(Op op) { return op >= Op::Neg && op <= Op::Bitcast; }
constexpr bool is_view(Op op) { return op >= Op::Reshape && op <= Op::DynamicUpdateSlice; }
constexpr bool is_hero(Op op) { return op >= Op::Reduce; }
/// A matrix product of any kind: see products.h.
constexpr bool is_product(Op op) { return op >= Op::Dot && op <= Op::BlockDot; }
constexpr bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Ge; }
/// To the bit, since every NaN result is the canonical one.
constexpr bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Mul || (op >= Op::Minimum && op <= Op::Xor) || op == Op::Eq ||
         op == Op::Ne;
}
/// On floats, one of the project's own sequences of exact operations.
constexpr bool is_elementary(Op op) { return op >= Op::Rsqrt && op <= Op::Rem; }

/// How a reduction, scan or scatter joins two terms. On `bool`, Min is "and" and Max is "or".
/// Only a Reduce takes Moments, and gives the sum of the squared deviations from the mean.
enum class Combine : uint8_t { Add, Mul, Min, Max, Set, Moments };

/// The binary op of any combiner but Set and Moments.
Op op_of(Combine combine);
/// The bits of a reduction of no terms: +0, 1, the largest value (+inf) or the smallest (-inf).
uint64_t identity_bits(Combine combine, DType dtype);

std::string to_string(Op op);
std::string to_string(Combine combine);

}  // namespace detc
