#include "frontend/onnx/ops/quantized/families.h"
#include "frontend/onnx/ops/quantized/steps.h"

// From floats to codes, and back.
namespace detc::onnx {
namespace {

/// A scale or zero point, shaped to broadcast against x: for all of it, per axis or per block.
Term spread_over(const Site& site, Term parameter, Term x) {
  const int64_t block = site.integer("block_size", 0);
  if (block < 0) fail("\"block_size\" cannot be negative");
  if (block == 0 && parameter.elements() == 1) return as_scalar(parameter);
  const int64_t axis = site.axis(x.rank(), 1);
  if (block == 0) {
    expect_shape(parameter, {x.size(axis)}, "a scale or zero point");
    return along(parameter, axis, x.rank());
  }
  expect_shape(parameter, with_entry(x.shape(), axis, ceil_div(x.size(axis), block)),
               "a scale or zero point");
  return over_blocks(parameter, axis, block, x.size(axis));
}

ElementType type_of_codes(const Site& site) {
  const int64_t code = site.integer("output_dtype", 0);
  if (code == 0) return site.has_input(2) ? element_type(site[2]) : ElementType{DType::U8};
  const ElementType type = element_type_of_code(code);
  if (site.has_input(2) && element_type(site[2]) != type)
    fail("\"output_dtype\" is ", type, ", and the zero point is ", element_type(site[2]));
  return type;
}

Term quantize_in(const Site& site, DType precision) {
  const Term x = site[0];
  const ElementType type = type_of_codes(site);
  const Term zero =
      site.has_input(2) ? spread_over(site, site[2], x) : scalar(site.draft(), type.dtype, 0);
  const DType real = is_float(precision) ? precision : DType::F64;
  return quantized(cast(x, real) / cast(spread_over(site, site[1], x), real), zero, type);
}

Outputs lower_dequantize(const Site& site) {
  const Term x = site[0];
  Grid grid{spread_over(site, site[1], x)};
  if (site.has_input(2)) grid.zero = spread_over(site, site[2], x);
  return cast(dequantized(x, grid), site.dtype("output_dtype", site[1].dtype()));
}

Outputs lower_dynamic_quantize(const Site& site) {
  const auto [codes, grid] = dynamically_quantized(site[0]);
  return std::vector{codes, grid.scale, *grid.zero};
}

}  // namespace

std::vector<OnnxOp> linear_ops() {
  return {
      {"QuantizeLinear", 3, "axis block_size output_dtype precision saturate",
       [](const Site& site) {
         return quantize_in(site, site.dtype("precision", site[1].dtype()));
       }},
      {"DequantizeLinear", 3, "axis block_size output_dtype", lower_dequantize},
      {"DynamicQuantizeLinear", 1, "", lower_dynamic_quantize},
  };
}

std::vector<OnnxOp> microsoft_linear_ops() {
  return {
      {"QuantizeLinear", 3, "axis", [](const Site& site) { return quantize_in(site, DType::F32); }},
      {"DequantizeLinear", 3, "axis", lower_dequantize},
  };
}

}  // namespace detc::onnx
