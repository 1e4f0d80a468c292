#include "frontend/onnx/ops/quantized/families.h"
#include "frontend/onnx/ops/quantized/steps.h"
#include "frontend/onnx/ops/recurrent.h"

// Float layers whose weights are quantised.
namespace detc::onnx {
namespace {

Outputs lower_dynamic_lstm(const Site& site) {
  return lstm_with(site, [&](size_t input, const Shape& shape, int64_t direction) -> Projection {
    expect_shape(site[input], shape, cat("input ", input));
    // The inputs 8 to 11 are the scale and the zero point of W, and then of R.
    const auto parameter = [&](size_t i) {
      const Term all = site[6 + 2 * input + i];
      const Shape wanted = all.rank() == 1 ? Shape{shape[0]} : Shape{shape[0], shape[2]};
      expect_shape(all, wanted, "a scale or zero point");
      return element_of(all, 0, direction);
    };
    const Term w = element_of(site[input], 0, direction);
    return [w, grid = Grid{parameter(0), parameter(1)}](Term x, const Size& from, const Size& to) {
      const auto [codes, own] = dynamically_quantized(x);
      return slice_axis(scaled_matmul(codes, own, w, grid), -1, from, to);
    };
  });
}

}  // namespace

std::vector<OnnxOp> quantized_layer_ops() {
  return {
      {"DynamicQuantizeLSTM", 12,
       "activation_alpha activation_beta activations clip direction hidden_size input_forget",
       lower_dynamic_lstm},
  };
}

}  // namespace detc::onnx
