#include <cmath>

#include "frontend/ir/scalar.h"
#include "frontend/onnx/control/random_streams.h"
#include "frontend/onnx/draft/patterns.h"
#include "frontend/onnx/ops/table.h"
#include "frontend/ops/literal.h"

namespace detc::onnx {
namespace {

constexpr std::string_view kValueKeys[] = {"value", "value_int", "value_ints", "value_float",
                                           "value_floats"};

Outputs lower_constant(const Site& site) {
  Draft& draft = site.draft();
  if (std::ranges::count_if(kValueKeys, [&](auto key) { return site.has(key); }) != 1) {
    fail("it needs exactly one value");
  }
  if (site.has("value")) return draft.constant(site.get<Stored>("value"));
  if (site.has("value_int")) return integers(draft, {}, {site.get<int64_t>("value_int")});
  if (site.has("value_float")) return scalar(draft, DType::F32, site.get<double>("value_float"));
  if (site.has("value_ints")) {
    const Dims& list = site.get<Dims>("value_ints");
    return integers(draft, {std::ssize(list)}, list);
  }
  const auto& list = site.get<std::vector<double>>("value_floats");
  draft.spend(static_cast<double>(list.size()) / 256);
  return reals(draft, {DType::F32, {std::ssize(list)}}, list);
}

Outputs lower_constant_of_shape(const Site& site) {
  Draft& draft = site.draft();
  const Shape shape = site.known_sizes(0);
  if (!site.has("value")) return filled(draft, {DType::F32, shape}, 0);
  const Stored& value = site.get<Stored>("value");
  if (!value.refusal.empty()) fail(value.refusal);
  if (value.tensor.type().elements() != 1) fail("\"value\" needs one element");
  return broadcast(draft.constant(value.tensor.reshaped({})), shape);
}

/// ONNX counts in `f32`, where (0.7, 2.7, 1) is two steps and not a little more. That rounding may
/// drop the last element, but never adds one at the limit or drops the start.
double real_steps(double start, double limit, double delta, bool in_f64) {
  const double steps = (limit - start) / delta;
  if (in_f64 || !(steps > 1)) return steps;
  const float rounded =
      (static_cast<float>(limit) - static_cast<float>(start)) / static_cast<float>(delta);
  return std::min<double>(steps, rounded);
}

/// Of ends that depend on ranges. A float quotient has a formula only where no rounding changes its
/// ceiling, so `real_steps` would agree.
Term range_by_sizes(const Site& site) {
  const Term start = wide(as_scalar(site[0])), delta = wide(as_scalar(site[2]));
  Size count;
  if (is_float(start.dtype())) {
    const Term steps = emit("ceil", {(wide(as_scalar(site[1])) - start) / delta});
    count = site.known_integers(cast(steps, DType::I64), "its length")[0];
  } else {
    const Size step = site.known_size(2), sign = step.high() < 0 ? -1 : 1;
    site.draft().require(step * sign >= 1, "the range is endless or too long");
    count = ceil_div((site.known_size(1) - site.known_size(0)) * sign, step * sign);
  }
  const Term places = iota(site.draft(), max(count, 0), start.dtype());
  const bool counts_up = number(start) == 0 && number(delta) == 1;
  return cast(counts_up ? places : fma(places, delta, start), site[0].dtype());
}

Outputs lower_range(const Site& site) {
  const DType dtype = site[0].dtype();
  bool is_fixed = true;
  for (const Term end : {site[0], site[1], site[2]}) {
    if (end.dtype() != dtype || end.elements() != 1) fail("it needs three scalars of one dtype");
    is_fixed = is_fixed && site.draft().is_constant(end);
  }
  if (!is_fixed) return range_by_sizes(site);
  const auto number = [&](size_t i) -> long double {
    const uint64_t bits = site.known(i).bits(0);
    return is_float(dtype) ? number_of(bits, dtype) : integer_value(bits, dtype);
  };
  const long double start = number(0), limit = number(1), delta = number(2);
  const bool in_f64 = (is_half(dtype) ? site.dtype("stash_type", DType::F32) : dtype) == DType::F64;
  const long double steps = is_float(dtype)
                                ? real_steps(static_cast<double>(start), static_cast<double>(limit),
                                             static_cast<double>(delta), in_f64)
                                : (limit - start) / delta;
  if (delta == 0 || !(steps <= kMaxElements)) fail("the range is endless or too long");
  const auto count = static_cast<int64_t>(std::ceil(std::max(steps, 0.0L)));
  const Term places = iota(site.draft(), count, compute_dtype(dtype));
  return cast(start == 0 && delta == 1 ? places : fma(places, delta, start), dtype);
}

/// For each element of a matrix, its column less its row.
Term diagonals(Term x) {
  return iota(x.draft(), x.size(-1)) - unsqueeze(iota(x.draft(), x.size(-2)), 1);
}

Outputs lower_eye_like(const Site& site) {
  expect_rank(site[0], 2, 2, "the input");
  return cast(eq(diagonals(site[0]), site.integer("k", 0)), site.dtype("dtype", site[0].dtype()));
}

Outputs lower_trilu(const Site& site) {
  const Term offsets = diagonals(site[0]);
  const Term k = site.has_input(1) ? as_scalar(site[1]) : like(offsets, 0);
  return select(site.flag("upper", true) ? ge(offsets, k) : le(offsets, k), site[0], 0);
}

Size depth_of(const Site& site) {
  if (!site.draft().is_constant(site[1])) {
    return site.known_integers(cast(as_scalar(site[1]), DType::I64), "the depth")[0];
  }
  const std::vector<double> depths = site.known_reals(1);
  if (depths.size() != 1 || !(depths[0] >= 0 && depths[0] <= kMaxElements)) {
    fail("the depth must be one number from 0 to 2^40");
  }
  return static_cast<int64_t>(depths[0]);
}

Outputs lower_one_hot(const Site& site) {
  const Size depth = depth_of(site);
  const Term values = site[2];
  expect_shape(values, {2}, "\"values\"");
  const int64_t axis = site.axis(site[0].rank() + 1, -1);
  Term indices = unsqueeze(cast(site[0], DType::I64), axis);
  if (site.opset() >= 11 && !is_unsigned(site[0].dtype())) {
    indices = select(lt(indices, 0), indices + depth, indices);
  }
  const Term hot = eq(indices, along(iota(site.draft(), depth), axis, indices.rank()));
  return select(hot, element_of(values, 0, 1), element_of(values, 0, 0));
}

/// `op` is one of the format's random ops.
Term draw(const Site& site, std::string_view op, const Shape& shape) {
  return site.surroundings().streams().draw(op, shape);
}

ValueType random_type(const Site& site) {
  const bool like_input = site.has_input(0);
  const ValueType type{site.dtype("dtype", like_input ? site[0].dtype() : DType::F32),
                       like_input ? site[0].shape() : Shape(site.integers("shape"))};
  if (!is_float(type.dtype)) fail("it needs a float dtype, not ", type.dtype);
  return type;
}

Term scaled_draw(const Site& site, std::string_view op, double scale, double shift) {
  const ValueType type = random_type(site);
  const Term unit = cast(draw(site, op, type.shape), compute_dtype(type.dtype));
  return cast(scale == 1 && shift == 0 ? unit : fma(unit, scale, shift), type.dtype);
}

Outputs lower_uniform(const Site& site) {
  const double low = site.real("low", 0);
  return scaled_draw(site, "rng_uniform", site.real("high", 1) - low, low);
}

Outputs lower_normal(const Site& site) {
  return scaled_draw(site, "rng_normal", site.real("scale", 1), site.real("mean", 0));
}

Term uniform_like(const Site& site, const Shape& shape, Term model) {
  if (!is_float(model.dtype())) fail("it needs a float dtype, not ", model.dtype());
  return cast(draw(site, "rng_uniform", shape), model.dtype());
}

Outputs lower_bernoulli(const Site& site) {
  const Term chance = wide(site[0]);
  return cast(lt(uniform_like(site, chance.shape(), chance), chance),
              site.dtype("dtype", site[0].dtype()));
}

/// Counts the classes whose cumulative weight does not pass a uniform share of the total.
Outputs lower_multinomial(const Site& site) {
  expect_rank(site[0], 2, 2, "the input");
  const Term logits = wide(site[0]);
  const Term weights = exp(logits - reduce("reduce_max", logits, {1}, true));
  const Term sums = emit("cumsum", {weights}, {{"axis", 1}});
  const Size& classes = logits.size(1);
  const Term share = uniform_like(site, {logits.size(0), site.integer("sample_size", 1)}, logits);
  const Term marks = share * slice_axis(sums, 1, classes - 1, classes);
  const Term passed = le(unsqueeze(slice_axis(sums, 1, 0, classes - 1), 1), unsqueeze(marks, 2));
  return reduce("sum", cast(passed, site.dtype("dtype", DType::I32)), {2}, false);
}

Outputs lower_dropout(const Site& site) {
  const Term x = site[0];
  const bool trains = site.has_input(2) ? site.known_flag(site[2], "the training mode")
                                        : site.opset() < 7 && !site.flag("is_test");
  const DType of_mask = site.opset() < 10 ? x.dtype() : DType::Bool;
  if (!trains) return std::vector{x, filled(site.draft(), {of_mask, x.shape()}, 1)};
  const Term data = wide(x);
  const Term ratio = site.has_input(1) ? cast(as_scalar(site[1]), data.dtype())
                                       : like(data, site.real("ratio", 0.5F));
  const Term kept = ge(uniform_like(site, x.shape(), data), ratio);
  return std::vector{cast(select(kept, data * (1 / (1 - ratio)), 0), x.dtype()),
                     cast(kept, of_mask)};
}

}  // namespace

std::vector<OnnxOp> generator_ops() {
  // The model's seed input takes the place of every "seed".
  return {
      {"Constant", 0, "value value_int value_ints value_float value_floats", lower_constant},
      {"ConstantOfShape", 1, "value", lower_constant_of_shape, {0}},
      {"Range", 3, "stash_type", lower_range, {0, 1, 2}},
      {"EyeLike", 1, "dtype k", lower_eye_like},
      {"Trilu", 2, "upper", lower_trilu},
      {"OneHot", 3, "axis", lower_one_hot, {1}},
      {"RandomUniform", 0, "shape dtype low high seed", lower_uniform},
      {"RandomUniformLike", 1, "dtype low high seed", lower_uniform},
      {"RandomNormal", 0, "shape dtype mean scale seed", lower_normal},
      {"RandomNormalLike", 1, "dtype mean scale seed", lower_normal},
      {"Bernoulli", 1, "dtype seed", lower_bernoulli},
      {"Multinomial", 1, "dtype sample_size seed", lower_multinomial},
      {"Dropout", 3, "ratio seed", lower_dropout, {2}, 1, "is_test"},
  };
}

}  // namespace detc::onnx
