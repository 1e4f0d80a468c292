#include "opt/rewrite/convolutions.h"

#include "frontend/ir/axes.h"

namespace detc {
namespace {

constexpr int64_t kMostUnrolledTerms = 49;
constexpr int64_t kFewestVectorChannels = 8;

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
  if (source.op() == Op::Pad) source = source[0];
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
    sum = elementwise(Op::Fma, {reshape(slice_axis(terms, 2, k, k + 1), zero.shape()),
                                broadcast(weights, zero.shape(), {order[0]}), sum});
  }
  sum = reshape(elementwise(Op::Add, {sum, zero}), joined(zero.shape(), {1}));
  return transpose(sum, joined(order, {2}));
}

}  // namespace

std::optional<Value> reform_convolution(Value dot) {
  const Value a = dot[0], b = dot[1];
  const std::optional<Value> window = window_under(a);
  if (!window || !is_float(a.dtype())) return std::nullopt;
  const Value source = (*window)[0];
  const bool apart = has_channels_apart(source);
  const bool few = source.shape().back().high() < kFewestVectorChannels;
  const Size& terms = a.shape()[2];
  if (dot.shape()[2] == 1 && terms.is_fixed() && terms.fixed() <= kMostUnrolledTerms &&
      a.dtype() == dot.dtype() && a.shape()[0] == source.shape().back()) {
    return unrolled(a, b, !apart && !few);
  }
  if (!apart && !(few && source.op() == Op::Pad)) return std::nullopt;
  // Fusion stores any arithmetic that feeds a dot, and this is the kind that the dot cannot see.
  return dot.builder().add(Op::Dot, dot.type(), {over_source(a, canonicalize(source)), b},
                           dot.node().attributes);
}

}  // namespace detc
