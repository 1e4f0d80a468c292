#include "opt/rewrite/convolutions.h"

#include "frontend/ir/axes.h"

namespace detc {
namespace {

constexpr int64_t kMostUnrolledTerms = 49;
constexpr int64_t kFewestVectorChannels = 8;
constexpr int64_t kFewestVectorBytes = 16;

/// Fusion stores any arithmetic that feeds a dot, and this is the kind that the dot cannot see.
Value stored(Value v) { return v.builder().add(Op::Convert, v.type(), {v}); }

Value multiply_add(Value a, Value b, Value sum) {
  return is_float(a.dtype()) ? elementwise(Op::Fma, {a, b, sum})
                             : elementwise(Op::Add, {elementwise(Op::Mul, {a, b}), sum});
}

Value with_left_operand(Value dot, Value a) {
  return dot.builder().add(dot.op(), dot.type(), with_entry(dot.operands(), 0, a),
                           dot.node().attributes);
}

/// The Window that a convolution's left operand rearranges, and maybe widens.
std::optional<Value> window_under(Value v) {
  constexpr int kMostViews = 6;
  for (int depth = 0; depth < kMostViews; ++depth, v = v[0]) {
    if (v.op() == Op::Window) return v;
    if (v.op() != Op::Reshape && v.op() != Op::Transpose && v.op() != Op::Convert) break;
  }
  return std::nullopt;
}

/// `v` again, with `source` as the operand of the Window under it.
Value over_source(Value v, Value source) {
  const Value operand = v.op() == Op::Window ? source : over_source(v[0], source);
  return v.builder().add(v.op(), v.type(), {operand}, v.node().attributes);
}

bool has_channels_apart(Value source) {
  for (int pads = 0; pads < 2 && source.op() == Op::Pad; ++pads) source = source[0];
  if (source.op() != Op::Transpose || source.shape().back() == 1) return false;
  return strides_of(source[0].shape())[source.get<AxesAttributes>().axes.back()].high() > 1;
}

/// For a [channels, places, terms] and b [channels, terms, 1].
Value unrolled(Value a, Value b, bool channels_innermost) {
  const Size channels = a.shape()[0], places = a.shape()[1];
  const Dims order = channels_innermost ? Dims{1, 0} : Dims{0, 1};
  const Value zero = a.builder().splat({a.dtype(), pick(Shape{channels, places}, order)}, 0);
  const Value terms = transpose(a, joined(order, {2}));
  Value sum = zero;
  for (int64_t k = 0; k < a.shape()[2].fixed(); ++k) {
    const Value weights = reshape(slice_axis(b, 1, k, k + 1), {channels});
    sum = multiply_add(reshape(slice_axis(terms, 2, k, k + 1), zero.shape()),
                       broadcast(weights, zero.shape(), {order[0]}), sum);
  }
  sum = reshape(elementwise(Op::Add, {sum, zero}), joined(zero.shape(), {1}));
  return transpose(sum, joined(order, {2}));
}

}  // namespace

bool is_depthwise_convolution(Value dot) {
  const Value a = dot[0];
  const std::optional<Value> window = window_under(a);
  const Size& terms = a.shape()[2];
  return window && dot.shape()[2] == 1 && terms.is_fixed() && terms.fixed() <= kMostUnrolledTerms &&
         a.dtype() == dot.dtype() && a.shape()[0] == (*window)[0].shape().back();
}

std::optional<Value> reform_convolution(Value dot) {
  const Value a = dot[0];
  if (dot.op() == Op::ByteDot && a.op() == Op::Pad) return with_left_operand(dot, stored(a));
  const std::optional<Value> window = window_under(a);
  if (!window) return std::nullopt;
  const Value source = (*window)[0];
  const bool apart = has_channels_apart(source);
  const bool few = source.shape().back().high() <
                   (dot.op() == Op::ByteDot ? kFewestVectorBytes : kFewestVectorChannels);
  if (is_depthwise_convolution(dot)) return unrolled(a, dot[1], !apart && !few);
  if (!apart && !(few && source.op() == Op::Pad)) return std::nullopt;
  return with_left_operand(dot, over_source(a, stored(source)));
}

}  // namespace detc
