#include "frontend/onnx/draft/spelled_norms.h"
#include "frontend/onnx/ops/transformers/families.h"
#include "frontend/onnx/ops/transformers/inputs.h"

// ONNX Runtime's norms, which take in the sum before them or the activation after them.
namespace detc::onnx {
namespace {

/// 1 / sqrt(mean(x²) + epsilon), with its axes kept.
Term inverse_root_mean_square(Term x, int64_t first_axis, double epsilon) {
  const Term mean = reduce("mean", x * x, axis_range(first_axis, x.rank()), true);
  return guard_norm(1 / sqrt(mean + epsilon));
}

Outputs lower_simplified_layer_norm(const Site& site) {
  const Term y = lower_as("RMSNormalization", site)[0];
  if (!site.wants(1)) return y;
  const DType dtype = site.dtype("stash_type", DType::F32);
  const Term x = dtype == DType::F64 ? cast(site[0], dtype) : wide(site[0]);
  const Term inverse =
      inverse_root_mean_square(x, site.axis(x.rank(), -1), site.real("epsilon", 1e-5F));
  return std::vector{y, cast(inverse, dtype)};
}

/// (input + skip) + bias, in the dtype of arithmetic.
Term sum_with_skip(Term input, Term skip, std::optional<Term> bias) {
  const Term x = wide(input);
  const Term sum = x + wide(skip);
  expect_shape(sum, x.shape(), "the sum with \"skip\"");
  return with_row_bias(sum, bias);
}

Term per_feature(const Site& site, size_t input, std::string_view name) {
  expect_shape(site[input], {site[0].size(-1)}, quote(name));
  return wide(site[input]);
}

Outputs lower_skip_layer_norm(const Site& site) {
  const Term sum = sum_with_skip(site[0], site[1], site.optional(4));
  std::vector<Datum> inputs = {sum, per_feature(site, 2, "gamma")};
  if (site.has_input(3)) inputs.emplace_back(per_feature(site, 3, "beta"));
  std::vector<Term> outputs =
      lower_as("LayerNormalization", site, inputs, {{"epsilon", site.real("epsilon", 1e-12F)}});
  outputs[0] = cast(outputs[0], site[0].dtype());
  // The statistics are missing only if they are not wanted.
  outputs.resize(3, outputs[0]);
  outputs.push_back(cast(sum, site[0].dtype()));
  return outputs;
}

Outputs lower_skip_simplified_layer_norm(const Site& site) {
  const Term sum = sum_with_skip(site[0], site[1], site.optional(3));
  const double epsilon = site.real("epsilon", 1e-12F);
  const Term y = emit("rms_norm", {sum, per_feature(site, 2, "gamma")}, {{"epsilon", epsilon}});
  std::vector<Datum> outputs = {cast(y, site[0].dtype()), {}, {}, cast(sum, site[0].dtype())};
  if (site.wants(1) || site.wants(2)) {
    const Term inverse = cast(inverse_root_mean_square(sum, sum.rank() - 1, epsilon), DType::F32);
    outputs[1] = filled(site.draft(), inverse.type(), 0);
    outputs[2] = inverse;
  }
  return outputs;
}

int64_t channel_axis(const Site& site) {
  expect_rank(site[0], 4, 4, "the input");
  return site.flag("channels_last", true) ? 3 : 1;
}

/// Of x, which has its channels last and is in the dtype of arithmetic.
Term group_norm(const Site& site, Term x) {
  const int64_t activation = site.integer("activation");
  if (activation != 0 && activation != 1) fail("\"activation\" must be 0 or 1, not ", activation);
  const Term y = lower_as(
      "GroupNormalization", site, {move_axis(x, 3, 1), site[1], site[2]},
      {{"num_groups", site.integer("groups")}, {"epsilon", site.real("epsilon", 1e-5F)}})[0];
  return move_axis(cast(activation == 1 ? emit("silu", {y}) : y, site[0].dtype()), 1,
                   channel_axis(site));
}

Outputs lower_group_norm(const Site& site) {
  const int64_t axis = channel_axis(site);
  return group_norm(site, wide(move_axis(site[0], axis, 3)));
}

Outputs lower_skip_group_norm(const Site& site) {
  const int64_t axis = channel_axis(site);
  const Term skip = site[3].rank() == 2 ? reshape(site[3], {site[3].size(0), 1, 1, site[3].size(1)})
                                        : move_axis(site[3], axis, 3);
  const Term sum = sum_with_skip(move_axis(site[0], axis, 3), skip, site.optional(4));
  return std::vector{group_norm(site, sum), move_axis(cast(sum, site[0].dtype()), 3, axis)};
}

}  // namespace

std::vector<OnnxOp> fused_norm_ops() {
  const OnnxOp simplified_norm = {"SimplifiedLayerNormalization", 2, "axis epsilon stash_type",
                                  lower_simplified_layer_norm};
  std::vector<OnnxOp> ops = in_domain(
      kMicrosoft,
      {simplified_norm,
       {"SkipLayerNormalization", 5, "epsilon", lower_skip_layer_norm},
       {"SkipSimplifiedLayerNormalization", 4, "epsilon", lower_skip_simplified_layer_norm},
       {"GroupNorm", 3, "activation channels_last epsilon groups", lower_group_norm},
       {"SkipGroupNorm", 5, "activation channels_last epsilon groups", lower_skip_group_norm}});
  // ONNX Runtime itself writes this one in ONNX's own domain.
  ops.push_back(simplified_norm);
  return ops;
}

}  // namespace detc::onnx
