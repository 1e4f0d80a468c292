#include "frontend/onnx/ops/transformers/families.h"
#include "frontend/onnx/ops/transformers/inputs.h"
#include "frontend/onnx/ops/windows.h"

// ONNX Runtime's activations, and its products with what follows them.
namespace detc::onnx {
namespace {

Term gelu(Term x, bool approximate) { return emit("gelu", {x}, {{"approximate", approximate}}); }

Outputs lower_gelu(const Site& site) {
  return cast(gelu(with_row_bias(site[0], site.optional(1)), false), site[0].dtype());
}

Outputs lower_fast_gelu(const Site& site) {
  return cast(gelu(with_row_bias(site[0], site.optional(1)), true), site[0].dtype());
}

Outputs lower_quick_gelu(const Site& site) {
  return lower_as("Swish", site, {site[0]}, {{"alpha", site.real("alpha", 1.702F)}});
}

Outputs lower_bias_split_gelu(const Site& site) {
  const Term x = with_row_bias(site[0], site[1]);
  const Size half = evenly(site.draft(), x.size(-1), 2, cat(x.type(), " has no two halves"));
  const Term gate = gelu(slice_axis(x, -1, half, x.size(-1)), false);
  return cast(slice_axis(x, -1, 0, half) * gate, site[0].dtype());
}

Outputs lower_bias_add(const Site& site) {
  expect_shape(site[2], site[0].shape(), "\"skip\"");
  const Term x = with_row_bias(site[0], site[1]);
  return cast(x + wide(site[2]), site[0].dtype());
}

Term wide_product(Term a, Term b) {
  return emit("matmul", {a, b}, {{"dtype", compute_dtype(a.dtype())}});
}

/// `side` is "A" or "B". A vector has no transpose.
Term oriented(const Site& site, Term x, std::string_view side) {
  if (site.flag(cat("transBatch", side))) {
    expect_rank(x, 3, kMaxRank, side);
    x = move_axis(x, 0, -2);
  }
  return site.flag(cat("trans", side)) && x.rank() > 1 ? move_axis(x, -2, -1) : x;
}

Outputs lower_fused_matmul(const Site& site) {
  const Term a = oriented(site, site[0], "A"), b = oriented(site, site[1], "B");
  const double alpha = site.real("alpha", 1);
  return alpha == 1 ? emit("matmul", {a, b}) : cast(wide_product(a, b) * alpha, a.dtype());
}

Outputs lower_gemm_fast_gelu(const Site& site) {
  const Term x = with_row_bias(wide_product(site[0], site[1]), site.optional(2));
  return cast(gelu(x, true), site[0].dtype());
}

/// An op that may follow a fused product, with its attributes in the order of "activation_params".
struct Activation {
  std::string_view op;
  std::vector<std::string_view> parameters;
};

Activation activation_of(const Site& site) {
  const std::vector<Activation> all = {{"Clip", {"min", "max"}},
                                       {"Elu", {"alpha"}},
                                       {"HardSigmoid", {"alpha", "beta"}},
                                       {"HardSwish"},
                                       {"LeakyRelu", {"alpha"}},
                                       {"Relu"},
                                       {"Selu", {"alpha", "gamma"}},
                                       {"Sigmoid"},
                                       {"Softplus"},
                                       {"Softsign"},
                                       {"Tanh"},
                                       {"ThresholdedRelu", {"alpha"}}};
  const std::string name = site.has("activation") ? site.get<std::string>("activation") : "";
  if (name.empty()) return {"Identity"};
  const auto found = std::ranges::find(all, name, &Activation::op);
  if (found == all.end()) fail("unsupported activation ", quote(shortened(name)));
  return *found;
}

Outputs lower_fused_gemm(const Site& site) {
  const Activation activation = activation_of(site);
  std::map<std::string_view, AttributeContent> attributes;
  for (const std::string_view parameter : {"alpha", "beta", "gamma"}) {
    const std::string name = cat("activation_", parameter);
    if (!site.has(name)) continue;
    if (std::ranges::count(activation.parameters, parameter) == 0)
      fail(quote(name), " means nothing to ", activation.op);
    attributes[parameter] = site.real(name, 0);
  }
  return lower_as(activation.op, site, {lower_as("Gemm", site)[0]}, attributes);
}

Outputs lower_fused_conv(const Site& site) {
  const Activation activation = activation_of(site);
  std::map<std::string_view, AttributeContent> attributes;
  if (!activation.parameters.empty()) {
    const auto& given = site.get<std::vector<double>>("activation_params");
    if (given.size() != activation.parameters.size()) {
      fail("\"activation_params\" needs ", activation.parameters.size(), " entries for ",
           activation.op);
    }
    for (size_t i = 0; i < given.size(); ++i) attributes[activation.parameters[i]] = given[i];
  }
  Term y = lower_as("Conv", site)[0];
  if (site.has_input(3)) {
    expect_shape(site[3], y.shape(), "\"Z\"");
    y = y + site[3];
  }
  return lower_as(activation.op, site, {y}, attributes);
}

/// The kernel has its channels last too.
Outputs lower_nhwc_conv(const Site& site) {
  const Term y = convolve(site, move_axis(site[0], -1, 1), move_axis(site[1], -1, 1));
  return cast(with_row_bias(move_axis(y, 1, -1), site.optional(2)), y.dtype());
}

}  // namespace

std::vector<OnnxOp> fusion_ops() {
  return in_domain(
      kMicrosoft,
      {{"BiasAdd", 3, "", lower_bias_add},
       {"BiasGelu", 2, "", lower_gelu},
       {"BiasSplitGelu", 2, "", lower_bias_split_gelu},
       {"FastGelu", 2, "", lower_fast_gelu},
       {"FusedConv", 4,
        "activation activation_params auto_pad dilations group kernel_shape pads strides",
        lower_fused_conv},
       {"FusedGemm", 3,
        "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
        lower_fused_gemm},
       {"FusedMatMul", 2, "alpha transA transB transBatchA transBatchB", lower_fused_matmul},
       {"Gelu", 1, "", lower_gelu},
       {"GemmFastGelu", 3, "", lower_gemm_fast_gelu},
       {"NhwcConv", 3, "auto_pad dilations group kernel_shape pads strides", lower_nhwc_conv},
       {"QuickGelu", 1, "alpha", lower_quick_gelu},
       {"TransposeMatMul", 2, "alpha transA transB", lower_fused_matmul}});
}

}  // namespace detc::onnx
