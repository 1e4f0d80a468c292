#include "frontend/onnx/ops/quantized/steps.h"

namespace detc::onnx {

Term single(const Site& site, size_t input) {
  const Term x = site[input];
  if (x.elements() != 1) {
    fail(quote(shortened(site.operation().inputs[input])), " is ", x.type(),
         ", and needs one element");
  }
  return as_scalar(x);
}

Grid read_grid(const Site& site, size_t scale, size_t zero) {
  Grid grid{wide(single(site, scale))};
  if (!is_float(grid.scale.dtype())) fail("a scale needs a float dtype, not ", grid.scale.dtype());
  if (site.has_input(zero)) grid.zero = single(site, zero);
  return grid;
}

Term on_axis(Term parameter, int64_t axis, int64_t rank) {
  if (parameter.elements() == 1) return as_scalar(parameter);
  return parameter.rank() == 1 ? along(parameter, axis, rank) : parameter;
}

Term over_blocks(Term parameter, int64_t axis, int64_t block, const Size& length) {
  if (!length.is_fixed() || parameter.rank() == kMaxRank)
    return take(parameter, iota(parameter.draft(), length) / block, axis);
  // Views, unlike a gather, let a dot decode its weights as it loads them.
  block = std::min(block, length.fixed());
  const Term apart = unsqueeze(parameter, axis + 1);
  const Term copies = reshape(broadcast(apart, with_entry(apart.shape(), axis + 1, block)),
                              with_entry(parameter.shape(), axis, parameter.size(axis) * block));
  return slice_axis(copies, axis, 0, length);
}

Term centred(Term x, std::optional<Term> zero) {
  if (!is_integer(x.dtype())) fail("a quantised tensor needs an integer dtype, not ", x.dtype());
  const Term number = cast(x, size_of(x.dtype()) < 4 ? DType::I32 : DType::I64);
  return zero ? number - cast(*zero, number.dtype()) : number;
}

Term dequantized(Term x, const Grid& grid) {
  const Term scale = wide(grid.scale);
  return cast(centred(x, grid.zero), scale.dtype()) * scale;
}

Term quantized(Term scaled, Term zero, const ElementType& type) {
  if (!is_integer(type.dtype)) fail("it cannot quantise to ", type.dtype);
  const Term whole = round(wide(scaled));
  // Converting to an integer saturates.
  const Term codes = cast(whole + cast(zero, whole.dtype()), type.dtype);
  const std::optional<ValueRange> range = narrow_range(type);
  return range ? as_narrow(clamp(codes, range->low, range->high - 1), type.narrow_bits) : codes;
}

Term quantized(Term scaled, Term zero) { return quantized(scaled, zero, {zero.dtype()}); }

DynamicCodes dynamically_quantized(Term x) {
  const Dims axes = axis_range(0, x.rank());
  const Term low = minimum(reduce("reduce_min", x, axes, false), 0);
  const Term high = maximum(reduce("reduce_max", x, axes, false), 0);
  const Term scale = select(eq(high, low), 1, (high - low) / 255);
  const Term zero = cast(round(-low / scale), DType::U8);
  return {quantized(x / scale, zero), {scale, zero}};
}

Term factor(Term x, std::optional<Term> zero, int64_t axis) {
  if (zero) zero = on_axis(*zero, axis, x.rank());
  const Term result = centred(x, zero);
  expect_shape(result, x.shape(), "an input less its zero point");
  return result;
}

Term scaled_matmul(Term a, const Grid& a_grid, Term b, const Grid& b_grid) {
  const Term sums = emit("matmul", {factor(a, a_grid.zero, -2), factor(b, b_grid.zero, -1)});
  Term scale = wide(a_grid.scale) * wide(b_grid.scale);
  if (scale.elements() == 1) scale = as_scalar(scale);
  const Term y = cast(sums, scale.dtype()) * scale;
  expect_shape(y, sums.shape(), "the product with its scales");
  return y;
}

Term with_channels_first(Term x, bool channels_last, const std::function<Term(Term)>& op) {
  return channels_last ? move_axis(op(move_axis(x, -1, 1)), 1, -1) : op(x);
}

}  // namespace detc::onnx
