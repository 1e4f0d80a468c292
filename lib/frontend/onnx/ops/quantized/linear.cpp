#include "frontend/onnx/ops/table.h"
#include "frontend/onnx/ops/windows.h"

namespace detc::onnx {
namespace {

/// A scale or zero point, shaped to broadcast against x: for all of it, per axis or per block.
Term spread_over(const Site& site, Term parameter, Term x) {
  const int64_t block = site.integer("block_size", 0);
  if (block == 0 && parameter.elements() == 1) return as_scalar(parameter);
  const int64_t axis = site.axis(x.rank(), 1);
  if (block <= 0) {
    expect_shape(parameter, {x.size(axis)}, "a scale or zero point");
    return along(parameter, axis, x.rank());
  }
  expect_shape(parameter, with_entry(x.shape(), axis, ceil_div(x.size(axis), block)),
               "a scale or zero point");
  return take(parameter, iota(site.draft(), x.size(axis)) / block, axis);
}

/// Converting to an integer saturates.
Term quantized(Term scaled, Term zero_point) {
  if (!is_integer(zero_point.dtype())) fail("it cannot quantise to ", zero_point.dtype());
  const Term whole = round(wide(scaled));
  return cast(whole + cast(zero_point, whole.dtype()), zero_point.dtype());
}

Outputs lower_quantize(const Site& site) {
  const Term x = site[0];
  const DType dtype = site.dtype("precision", site[1].dtype());
  const Term zero_point = site.has_input(2)
                              ? spread_over(site, site[2], x)
                              : scalar(site.draft(), site.dtype("output_dtype", DType::U8), 0);
  const DType real = is_float(dtype) ? dtype : DType::F64;
  return quantized(cast(x, real) / cast(spread_over(site, site[1], x), real), zero_point);
}

Term centred(Term x, std::optional<Term> zero_point) {
  if (!is_integer(x.dtype())) fail("a quantised tensor needs an integer dtype, not ", x.dtype());
  const Term number = cast(x, size_of(x.dtype()) < 4 ? DType::I32 : DType::I64);
  return zero_point ? number - cast(*zero_point, number.dtype()) : number;
}

Outputs lower_dequantize(const Site& site) {
  const Term x = site[0];
  const Term scale = wide(spread_over(site, site[1], x));
  const Term steps =
      centred(x, site.has_input(2) ? std::optional(spread_over(site, site[2], x)) : std::nullopt);
  return cast(cast(steps, scale.dtype()) * scale, site.dtype("output_dtype", site[1].dtype()));
}

Outputs lower_dynamic_quantize(const Site& site) {
  const Term x = site[0];
  const Dims axes = axis_range(0, x.rank());
  const Term low = minimum(reduce("reduce_min", x, axes, false), 0);
  const Term high = maximum(reduce("reduce_max", x, axes, false), 0);
  const Term scale = select(eq(high, low), 1, (high - low) / 255);
  const Term zero_point = cast(round(-low / scale), DType::U8);
  return std::vector{quantized(x / scale, zero_point), scale, zero_point};
}

/// A parameter of one element, or of one for each place on an axis of x. Those of a higher rank
/// broadcast as they are.
Term on_axis(Term parameter, int64_t axis, int64_t rank) {
  if (parameter.elements() == 1) return as_scalar(parameter);
  return parameter.rank() == 1 ? along(parameter, axis, rank) : parameter;
}

/// An input less its zero point, which may vary along `axis`.
Term operand(const Site& site, size_t input, size_t zero_point, int64_t axis) {
  const Term x = site[input];
  const Term result = centred(x, site.has_input(zero_point)
                                     ? std::optional(on_axis(site[zero_point], axis, x.rank()))
                                     : std::nullopt);
  expect_shape(result, x.shape(), "an input less its zero point");
  return result;
}

Term whole_matmul(const Site& site, size_t a_zero, size_t b, size_t b_zero) {
  return emit("matmul", {operand(site, 0, a_zero, -2), operand(site, b, b_zero, -1)});
}

Term whole_conv(const Site& site, size_t x_zero, size_t w, size_t w_zero) {
  return convolve(site, operand(site, 0, x_zero, 1), operand(site, w, w_zero, 0));
}

/// The sums of a QLinear op, whose operands' scales vary along these axes of the sums.
Term requantized(const Site& site, Term sums, int64_t first_axis, int64_t second_axis) {
  const auto parameter = [&](size_t i, int64_t axis) {
    return on_axis(site[i], axis, sums.rank());
  };
  const Term scale =
      wide(parameter(1, first_axis)) * wide(parameter(4, second_axis)) / wide(as_scalar(site[6]));
  return quantized(cast(sums, scale.dtype()) * scale, as_scalar(site[7]));
}

/// The scales follow rows and columns, so the axis that a vector operand lacks is put back for
/// them.
Outputs lower_qlinear_matmul(const Site& site) {
  const Term sums = whole_matmul(site, 2, 3, 5);
  Term matrix = site[3].rank() == 1 ? unsqueeze(sums, sums.rank()) : sums;
  if (site[0].rank() == 1) matrix = unsqueeze(matrix, matrix.rank() - 1);
  return reshape(requantized(site, matrix, -2, -1), sums.shape());
}

Outputs lower_qlinear_conv(const Site& site) {
  Term sums = whole_conv(site, 2, 3, 5);
  if (site.has_input(8)) sums = sums + along(site[8], 1, sums.rank());
  return requantized(site, sums, 1, 1);
}

}  // namespace

std::vector<OnnxOp> quantization_ops() {
  constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"QuantizeLinear", 3, "axis block_size output_dtype precision saturate", lower_quantize},
      {"DequantizeLinear", 3, "axis block_size output_dtype", lower_dequantize},
      {"DynamicQuantizeLinear", 1, "", lower_dynamic_quantize},
      {"MatMulInteger", 4, "", [](const Site& site) { return whole_matmul(site, 2, 1, 3); }},
      {"ConvInteger", 4, kConv, [](const Site& site) { return whole_conv(site, 2, 1, 3); }},
      {"QLinearMatMul", 8, "", lower_qlinear_matmul},
      {"QLinearConv", 9, kConv, lower_qlinear_conv},
  };
}

}  // namespace detc::onnx
