#include "frontend/onnx/ops/quantized/families.h"
#include "frontend/onnx/ops/quantized/steps.h"
#include "frontend/onnx/ops/recurrent.h"
#include "frontend/onnx/ops/transformers/embeddings.h"
#include "frontend/onnx/ops/transformers/self_attention.h"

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

Outputs lower_qattention(const Site& site) {
  enum Input : uint8_t { kX, kW, kBias, kXScale, kWScale, kMask, kXZero, kWZero, kPast };
  // It has no input for the length of the past.
  if (site.flag("past_present_share_buffer"))
    fail("\"past_present_share_buffer\" is not supported");
  expect_rank(site[kX], 3, 3, "the input");
  expect_rank(site[kW], 2, 2, "\"weight\"");
  expect_rank(site[kWScale], 0, 1, "\"weight_scale\"");
  expect_shape(site[kBias], {site[kW].size(1)}, "the bias");
  const Term product = scaled_matmul(site[kX], read_grid(site, kXScale, kXZero), site[kW],
                                     {site[kWScale], site.optional(kWZero)});
  return attend_projected(site, cast(product + wide(site[kBias]), site[kBias].dtype()),
                          {.mask = site.optional(kMask), .past = site.optional(kPast)});
}

/// The inputs 2 to 6 have their scales from input 8 on, and their zero points from 13 on.
Outputs lower_qembed_layer_norm(const Site& site) {
  Outputs outputs = normalised_embeddings(site, DType::F32, [&](size_t input, Term codes) {
    return dequantized(codes, read_grid(site, input + 6, input + 11));
  });
  outputs.data.resize(2);
  return outputs;
}

}  // namespace

std::vector<OnnxOp> quantized_layer_ops() {
  return {
      {"DynamicQuantizeLSTM", 12,
       "activation_alpha activation_beta activations clip direction hidden_size input_forget",
       lower_dynamic_lstm},
      {"QAttention", 9,
       "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
       lower_qattention},
      {"QEmbedLayerNormalization", 18, "epsilon", lower_qembed_layer_norm},
  };
}

}  // namespace detc::onnx
