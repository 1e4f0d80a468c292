#include "frontend/ops/quantized/blocks.h"

#include <cmath>

#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "frontend/ops/composites.h"

namespace detc {
namespace {

constexpr double kLargestCode = 127;
/// Below this a block's scale would be subnormal, and its reciprocal might overflow.
constexpr double kSmallestBlock = 0x1p-119;

Value filled_like(Value x, double number) { return x.builder().filled(x.type(), number); }

/// Cuts or pads the last axis to `length`.
Value with_length(Value x, int64_t length) {
  const int64_t last = x.rank() - 1;
  return x.shape()[last].fixed() < length ? pad_axis(x, last, length, 0)
                                          : slice_axis(x, last, 0, length);
}

/// Each element of the last axis `times` in a row, up to `length`.
Value repeated(Value x, int64_t times, int64_t length) {
  times = std::min(times, length);
  const int64_t last = x.rank() - 1;
  const Value copies = broadcast(x, joined(x.shape(), {times}), axis_range(0, x.rank()));
  return with_length(reshape(copies, with_entry(x.shape(), last, x.shape()[last] * times)), length);
}

/// The last axis as two, the second of `size`.
Value in_groups(Value x, int64_t size) {
  return reshape(x, joined(with_entry(x.shape(), x.rank() - 1, x.shape().back() / size), {size}));
}

struct Activations {
  Value codes, scales;
};

/// x is `f32` [B, M, K], in whole blocks.
Activations quantize(Value x) {
  const Value blocks = in_groups(x, kActivationBlock);
  // Magnitudes order as their bits do, with NaN last, and integers are quicker to compare.
  const Value bits = bitcast(blocks, DType::I32);
  const Value magnitudes = elementwise(Op::And, {bits, filled_like(bits, INT32_MAX)});
  const Value largest = bitcast(reduce(magnitudes, {3}, Combine::Max), DType::F32);
  const auto number = [&](double value) { return filled_like(largest, value); };
  const auto choose = [](Value condition, Value a, Value b) {
    return elementwise(Op::Select, {condition, a, b});
  };
  const Value tiny = elementwise(Op::Lt, {largest, number(kSmallestBlock)});
  // Where `largest` is not finite, each product with this is 0 or NaN, and so each code is 0.
  const Value factor =
      choose(tiny, number(0), elementwise(Op::Div, {number(kLargestCode), largest}));
  const Value scaled = elementwise(Op::Mul, {blocks, spread(factor, blocks.shape(), {3})});
  const Value scales = choose(
      elementwise(Op::Lt, {largest, number(INFINITY)}),
      choose(tiny, number(0), elementwise(Op::Div, {largest, number(kLargestCode)})), number(NAN));
  return {reshape(convert(elementwise(Op::Round, {scaled}), DType::I8), x.shape()), scales};
}

/// The chain of the block dots of parts of K, each of which one kernel can take.
Value in_parts(const std::vector<Value>& operands, const ByteDotAttributes& attributes) {
  const int64_t depth = operands[0].shape()[2].fixed();
  if (depth <= kMaxBlockDotDepth) return block_dot(operands, attributes);
  std::vector<Value> sums;
  for (int64_t first = 0; first < depth; first += kMaxBlockDotDepth) {
    std::vector<Value> parts;
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t axis = is_left_operand(Op::BlockDot, i) ? 2 : 1;
      const int64_t steps = depth / operands[i].shape()[axis].fixed();
      parts.push_back(slice_axis(operands[i], axis, first / steps,
                                 std::min(depth, first + kMaxBlockDotDepth) / steps));
    }
    const Value sum = block_dot(parts, attributes);
    sums.push_back(reshape(sum, joined(Shape{1}, sum.shape())));
  }
  return reduce(concat(sums, 0), {0}, Combine::Add, Order::Chain);
}

}  // namespace

Value decoded(const Blocks& weights) {
  const int64_t depth = weights.codes.shape().back().fixed();
  if (depth == 0) return convert(weights.codes, DType::F32);
  const auto each = [&](Value x, DType dtype) {
    return convert(repeated(x, weights.block, depth), dtype);
  };
  const bool has_offsets = weights.shifts && is_float(weights.shifts->dtype());
  const bool has_zero_points = weights.shifts && !has_offsets;
  Value codes = weights.codes;
  if (weights.zero != 0 || has_zero_points) codes = convert(codes, DType::I32);
  if (weights.zero != 0) codes = elementwise(Op::Sub, {codes, filled_like(codes, weights.zero)});
  if (has_zero_points) codes = elementwise(Op::Sub, {codes, each(*weights.shifts, DType::I32)});
  const Value scaled =
      elementwise(Op::Mul, {convert(codes, DType::F32), each(weights.scales, DType::F32)});
  return has_offsets ? elementwise(Op::Add, {scaled, each(*weights.shifts, DType::F32)}) : scaled;
}

Value block_product(Value x, const Blocks& weights) {
  const int64_t depth = round_up(x.shape()[2].fixed(), kActivationBlock);
  const ValueType result{DType::F32, with_entry(x.shape(), 2, weights.codes.shape()[1])};
  if (depth == 0 || result.elements() == 0) return x.builder().splat(result, 0);
  const int64_t block = std::min(weights.block, kActivationBlock), terms = depth / block;
  const auto on_right = [](Value v) { return transpose(v, {0, 2, 1}); };
  const auto by_term = [&](Value v) {
    return convert(on_right(repeated(v, weights.block / block, terms)), DType::F32);
  };

  const Activations a = quantize(with_length(convert(x, DType::F32), depth));
  std::vector<Value> operands = {
      a.codes, on_right(with_length(weights.codes, depth)),
      repeated(a.scales, kActivationBlock / block, terms), by_term(weights.scales),
      reduce(convert(in_groups(a.codes, block), DType::I32), {3}, Combine::Add)};
  if (weights.shifts) {
    Value offsets = by_term(*weights.shifts);
    if (!is_float(weights.shifts->dtype())) {
      offsets = elementwise(
          Op::Mul, {elementwise(Op::Neg, {offsets}), operands[block_dot_operand::kBScales]});
    }
    operands.push_back(offsets);
  }
  return in_parts(operands, {.zero = weights.zero, .block = int(block)});
}

}  // namespace detc
