#include <cmath>

#include "frontend/onnx/draft/spelled_norms.h"
#include "frontend/onnx/ops/table.h"
#include "frontend/ops/composites.h"

namespace detc::onnx {
namespace {

double epsilon_of(const Site& site) { return site.real("epsilon", 1e-5F); }

/// x in the dtype to normalise in: its own, unless "stash_type" asks for `f64`.
Term stashed(const Site& site, Term x) {
  return site.dtype("stash_type", DType::F32) == DType::F64 ? cast(x, DType::F64) : x;
}

/// A scale or bias, for the rows that x has when its axes from `axis` on are one.
Term for_rows(Term weight, Term x, int64_t axis) {
  weight = cast(weight, x.dtype());
  if (axis == x.rank() - 1) return weight;
  const int64_t first = std::clamp<int64_t>(x.rank() - weight.rank(), 0, axis);
  return flatten_from(broadcast(weight, pick(x.shape(), axis_range(first, x.rank()))),
                      axis - first);
}

/// Adding -0 changes no bit.
Term no_bias(Term x) { return like(x, -0.0); }

Outputs lower_layer_norm(const Site& site) {
  const Term x = stashed(site, site[0]);
  const int64_t axis = site.axis(x.rank(), -1);
  const Term rows = flatten_from(x, axis);
  const Term bias = site.has_input(2) ? for_rows(site[2], x, axis) : no_bias(x);
  const Term normal =
      emit("layer_norm", {rows, for_rows(site[1], x, axis), bias}, {{"epsilon", epsilon_of(site)}});
  const Term y = cast(reshape(normal, x.shape()), site[0].dtype());
  if (!site.wants(1) && !site.wants(2)) return y;

  const Dims axes = axis_range(axis, x.rank());
  const Term offset = wide(x) - reduce("mean", wide(x), axes, true);
  const Term guarded =
      guard_norm(1 / sqrt(reduce("mean", offset * offset, axes, true) + epsilon_of(site)));
  // That is 0 only for a row of equal elements that overflowed.
  const Term inverse = select(eq(guarded, 0), 1 / sqrt(like(guarded, epsilon_of(site))), guarded);
  const DType dtype = site.dtype("stash_type", DType::F32);
  return std::vector{y, cast(guarded_mean(wide(x), axes), dtype), cast(inverse, dtype)};
}

Outputs lower_rms_norm(const Site& site) {
  const DType dtype = site[1].dtype();
  Term x = stashed(site, site[0]);
  if (x.dtype() != dtype) x = dtype == DType::F64 ? cast(x, dtype) : wide(x);
  const int64_t axis = site.axis(x.rank(), -1);
  const Term normal = emit("rms_norm", {flatten_from(x, axis), for_rows(site[1], x, axis)},
                           {{"epsilon", epsilon_of(site)}});
  return cast(reshape(normal, x.shape()), dtype);
}

/// An input with one element per channel of x, shaped to broadcast against it.
Term per_channel(const Site& site, size_t input, Term x) {
  expect_shape(site[input], {x.size(1)}, cat("input ", input));
  return along(cast(site[input], x.dtype()), 1, x.rank());
}

Term normalised_in_groups(const Site& site, const Size& groups) {
  const Term x = wide(stashed(site, site[0]));
  const Size channels = evenly(site.draft(), x.size(1), groups,
                               cat(groups, " groups do not divide ", x.size(1), " channels"));
  const Term rows =
      reshape(x, {x.size(0), groups, channels * product(drop_axes(x.shape(), {0, 1}))});
  return emit("layer_norm", {rows, 1, no_bias(x)}, {{"epsilon", epsilon_of(site)}});
}

Term scaled_per_channel(const Site& site, Term x) {
  return cast(reshape(fma(x, per_channel(site, 1, x), per_channel(site, 2, x)), site[0].shape()),
              site[0].dtype());
}

Outputs lower_instance_norm(const Site& site) {
  return scaled_per_channel(site, normalised_in_groups(site, site[0].size(1)));
}

Outputs lower_group_norm(const Site& site) {
  const Term rows = normalised_in_groups(site, site.integer("num_groups"));
  // Before opset 21, the scale and bias are per group.
  const bool per_group =
      site.opset() < 21 && site.draft().decide(same_size(site[1].elements(), rows.size(1)),
                                               "whether the scale is per group");
  return scaled_per_channel(site, per_group ? rows : reshape(rows, site[0].shape()));
}

Outputs lower_batch_norm(const Site& site) {
  const Term x = wide(site[0].rank() == 1 ? unsqueeze(site[0], 1) : site[0]);
  if (!site.flag("spatial", true)) fail("\"spatial\" 0 is not supported");
  const auto normalised = [&](Term mean, Term variance) {
    const Term factor = guard_norm(per_channel(site, 1, x) / sqrt(variance + epsilon_of(site)));
    return reshape(cast(fma(x - mean, factor, per_channel(site, 2, x)), site[0].dtype()),
                   site[0].shape());
  };
  if (!site.flag("training_mode"))
    return normalised(per_channel(site, 3, x), per_channel(site, 4, x));

  const Dims axes = other_axes(x.rank(), {1});
  const Term mean = guarded_mean(x, axes);
  const Term variance = reduce("var", x, axes, true);
  const double momentum = site.real("momentum", 0.9F);
  const auto running = [&](size_t input, Term current) {
    const Term blend = fma(per_channel(site, input, x), momentum, current * (1 - momentum));
    return cast(reshape(blend, site[input].shape()), site[input].dtype());
  };
  return std::vector{normalised(mean, variance), running(3, mean), running(4, variance)};
}

Outputs lower_lp_norm(const Site& site) {
  const Term x = wide(site[0]);
  const Dims axes = {site.axis(x.rank(), -1)};
  const int64_t p = site.integer("p", 2);
  if (p != 1 && p != 2) fail("\"p\" must be 1 or 2, not ", p);
  const Term sum = reduce("sum", p == 1 ? abs(x) : x * x, axes, true);
  const Term plain = p == 1 ? sum : sqrt(sum);
  const Term usual = select(eq(plain, 0), 0, guard_norm(x / plain));
  if (p == 1 || site[0].dtype() == DType::F16) return cast(usual, site[0].dtype());

  const Term fits = emit("is_finite", {select(squares_vanish(sum), INFINITY, like(sum, 0))});
  const Term grown = x * growth_for_squares(x.dtype());
  const Term norm = sqrt(reduce("sum", rare_terms(fits, grown * grown), axes, true));
  return cast(select(fits, usual, select(eq(norm, 0), 0, grown / norm)), site[0].dtype());
}

Outputs lower_mean_variance_norm(const Site& site) {
  const Term x = wide(site[0]);
  Dims axes = distinct_axes(site.integers("axes", Dims{0, 2, 3}), x.rank());
  if (axes.empty()) axes = axis_range(0, x.rank());
  const Term offset = x - reduce("mean", x, axes, true);
  const Term deviation = sqrt(reduce("mean", offset * offset, axes, true));
  return cast(guard_norm(offset / (deviation + site.real("epsilon", 1e-9F))), site[0].dtype());
}

Outputs lower_lrn(const Site& site) {
  const Term x = wide(site[0]);
  expect_rank(x, 2, kMaxRank, "the input");
  const int64_t size = site.integer("size");
  const Dims padding =
      with_entry(with_entry(Dims(2 * x.rank(), 0), 2, (size - 1) / 2), 3, size / 2);
  const auto base_of = [&](Term terms, Term bias) {
    const Term sums = emit("reduce_window", {terms * terms},
                           {{"combine", Combine::Add},
                            {"window", with_entry(Dims(x.rank(), 1), 1, size)},
                            {"padding", padding}});
    return fma(sums, site.real("alpha", 1e-4F) / static_cast<double>(size), bias);
  };
  const double beta = site.real("beta", 0.75F);
  const Term bias = like(x, site.real("bias", 1));
  const Term base = base_of(x, bias);
  const Term usual = x / emit("pow", {base, beta});
  if (site[0].dtype() == DType::F16) return cast(usual, DType::F16);

  const Term shrink = like(x, shrink_for_squares(x.dtype()));
  const Term power = emit("pow", {base_of(x * shrink, bias * shrink * shrink), beta});
  const Term correction = emit("pow", {shrink, beta});
  const Term rare = x * correction / power * correction;
  return cast(select(emit("is_finite", {base}), usual, rare), site[0].dtype());
}

}  // namespace

std::vector<OnnxOp> norm_ops() {
  return {
      {"LayerNormalization", 3, "axis epsilon stash_type", lower_layer_norm},
      {"RMSNormalization", 2, "axis epsilon stash_type", lower_rms_norm},
      {"InstanceNormalization", 3, "epsilon", lower_instance_norm},
      {"GroupNormalization", 3, "num_groups epsilon stash_type", lower_group_norm},
      {"BatchNormalization",
       5,
       "epsilon momentum training_mode spatial",
       lower_batch_norm,
       {},
       1,
       "is_test"},
      {"LpNormalization", 1, "axis p", lower_lp_norm},
      {"MeanVarianceNormalization", 1, "axes epsilon", lower_mean_variance_norm},
      {"LRN", 1, "size alpha beta bias", lower_lrn},
  };
}

}  // namespace detc::onnx
