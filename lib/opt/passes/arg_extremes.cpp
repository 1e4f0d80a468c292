#include "opt/passes/arg_extremes.h"

#include <bit>

#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"
#include "opt/rewrite/rewrite.h"

namespace detc {
namespace {

Value apply(Op op, Value x, uint64_t bits) {
  return elementwise(op, {x, x.builder().splat(x.type(), bits)});
}

/// An integer of x's size that is lowest for the element to pick. Both zeros have one rank.
Value rank_of(Value x, Op op) {
  if (!is_float(x.dtype())) return op == Op::ArgMin ? x : elementwise(Op::Not, {x});
  const Value bits = bitcast(x, is_half(x.dtype()) ? DType::I16 : DType::I32);
  const Value magnitude = apply(Op::And, bits, highest_integer(bits.dtype()));
  const Value favoured = apply(op == Op::ArgMin ? Op::Lt : Op::Ge, bits, 0);
  const Value is_nan = apply(Op::Gt, magnitude, identity_bits(Combine::Min, x.dtype()));
  const Value rank =
      elementwise(Op::Select, {favoured, elementwise(Op::Neg, {magnitude}), magnitude});
  return elementwise(Op::Select,
                     {is_nan, x.builder().splat(bits.type(), lowest_integer(bits.dtype())), rank});
}

Value pick_packed(Value x, Op op, int64_t axis, int index_bits, DType packed) {
  const Value high = apply(Op::Shl, convert(rank_of(x, op), packed), index_bits);
  const Value terms = elementwise(Op::Or, {high, x.builder().iota(high.type(), axis)});
  return apply(Op::And, reduce(terms, {axis}, Combine::Min), (uint64_t{1} << index_bits) - 1);
}

// With any NaN in a row its extreme is NaN, and equals nothing.
Value pick_in_two_stages(Value x, Op op, int64_t axis) {
  const Value extreme = reduce(x, {axis}, op == Op::ArgMin ? Combine::Min : Combine::Max);
  Value wanted =
      elementwise(Op::Eq, {x, broadcast(extreme, x.shape(), other_axes(x.rank(), {axis}))});
  if (is_float(x.dtype())) wanted = elementwise(Op::Or, {wanted, elementwise(Op::Ne, {x, x})});
  const ValueType type{DType::I64, x.shape()};
  const Value past_end = x.builder().splat(type, x.shape()[axis].high());
  return reduce(elementwise(Op::Select, {wanted, x.builder().iota(type, axis), past_end}), {axis},
                Combine::Min);
}

Value pick_index(Value x, Op op, int64_t axis) {
  const int index_bits = int(std::bit_width(uint64_t(x.shape()[axis].high() - 1)));
  // One bit is spare, so that an unsigned rank stays positive.
  const int bits = 8 * size_of(x.dtype()) + index_bits + 1;
  if (bits > 64) return pick_in_two_stages(widened(x), op, axis);
  return pick_packed(x, op, axis, index_bits, bits > 32 ? DType::I64 : DType::I32);
}

}  // namespace

Graph expand_arg_extremes(const Graph& graph) {
  return rewrite(graph, [](Value v) -> std::optional<Value> {
    if (v.op() != Op::ArgMin && v.op() != Op::ArgMax) return std::nullopt;
    return convert(pick_index(v[0], v.op(), v.get<AxisAttributes>().axis), v.dtype());
  });
}

}  // namespace detc
