#include "frontend/onnx/ops/quantized/families.h"
#include "frontend/onnx/ops/quantized/steps.h"
#include "frontend/onnx/ops/windows.h"

// Matrix products and convolutions whose sums are exact in `i32`.
namespace detc::onnx {
namespace {

Term factor_at(const Site& site, size_t input, size_t zero, int64_t axis) {
  return factor(site[input], site.optional(zero), axis);
}

Term whole_matmul(const Site& site, size_t a_zero, size_t b, size_t b_zero) {
  return emit("matmul", {factor_at(site, 0, a_zero, -2), factor_at(site, b, b_zero, -1)});
}

Term whole_conv(const Site& site, Term x, size_t x_zero, size_t w, size_t w_zero) {
  return convolve(site, factor(x, site.optional(x_zero), 1), factor_at(site, w, w_zero, 0));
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
  return with_channels_first(site[0], site.flag("channels_last"), [&](Term x) {
    Term sums = whole_conv(site, x, 2, 3, 5);
    if (site.has_input(8)) sums = sums + along(site[8], 1, sums.rank());
    return requantized(site, sums, 1, 1);
  });
}

Outputs lower_qgemm(const Site& site) {
  enum Input : uint8_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kC, kYScale, kYZero };
  const auto matrix = [&](size_t input, std::string_view name) {
    expect_rank(site[input], 2, 2, name);
    return site.flag(cat("trans", name)) ? transpose(site[input], {1, 0}) : site[input];
  };
  const Grid a = read_grid(site, kAScale, kAZero);
  Term sums = emit("matmul", {centred(matrix(kA, "A"), a.zero),
                              factor(matrix(kB, "B"), site.optional(kBZero), 1)});
  if (site.has_input(kC)) sums = sums + broadcast(site[kC], sums.shape());
  if (site[kBScale].elements() != 1) expect_shape(site[kBScale], {sums.size(1)}, "B's scale");
  const Term scale = a.scale * site.real("alpha", 1) * on_axis(site[kBScale], 1, 2);
  const Term real = cast(sums, scale.dtype());
  if (!site.has_input(kYScale) && !site.has_input(kYZero)) return real * scale;
  return quantized(real * (scale / single(site, kYScale)), single(site, kYZero));
}

/// ONNX Runtime's optimiser leaves a bias its leading axes of size 1.
Term plus_bias(const Site& site, Term y, size_t input) {
  if (!site.has_input(input)) return y;
  const Term bias = site[input];
  const Shape row = {y.size(-1)};
  expect_shape(bias, joined(Shape(std::max<int64_t>(bias.rank() - 1, 0), 1), row), "the bias");
  return y + wide(bias.rank() == 1 ? bias : reshape(bias, row));
}

Outputs lower_matmul_to_float(const Site& site) {
  Grid a{site[2]};
  if (site.has_input(4)) a.zero = single(site, 4);
  const Term y = scaled_matmul(site[0], a, site[1], {site[3], site.optional(5)});
  return cast(plus_bias(site, y, 6), site[2].dtype());
}

Outputs lower_dynamic_matmul(const Site& site) {
  const auto [a, grid] = dynamically_quantized(wide(site[0]));
  const Term y = scaled_matmul(a, grid, site[1], {site[2], site.optional(3)});
  return cast(plus_bias(site, y, 4), site[0].dtype());
}

}  // namespace

std::vector<OnnxOp> integer_product_ops() {
  constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"MatMulInteger", 4, "", [](const Site& site) { return whole_matmul(site, 2, 1, 3); }},
      {"ConvInteger", 4, kConv,
       [](const Site& site) { return whole_conv(site, site[0], 2, 1, 3); }},
      {"QLinearMatMul", 8, "", lower_qlinear_matmul},
      {"QLinearConv", 9, kConv, lower_qlinear_conv},
  };
}

std::vector<OnnxOp> microsoft_integer_product_ops() {
  return {
      {"DynamicQuantizeMatMul", 5, "", lower_dynamic_matmul},
      {"MatMulIntegerToFloat", 7, "", lower_matmul_to_float},
      {"QGemm", 9, "alpha transA transB", lower_qgemm},
      {"QLinearConv", 9, "auto_pad channels_last dilations group kernel_shape pads strides",
       lower_qlinear_conv},
  };
}

}  // namespace detc::onnx
