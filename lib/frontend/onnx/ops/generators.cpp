#include <cmath>

#include "frontend/ir/scalar.h"
#include "frontend/onnx/control/random_streams.h"
#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/draft/narrow.h"
#include "frontend/onnx/draft/patterns.h"
#include "frontend/onnx/found/measures.h"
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
  const Shape shape = found_sizes(site, 0);
  if (!site.has("value")) return filled(draft, {DType::F32, shape}, 0);
  const Stored& value = site.get<Stored>("value");
  if (!value.refusal.empty()) fail(value.refusal);
  if (value.tensor.type().elements() != 1) fail("\"value\" needs one element");
  return as_narrow(broadcast(draft.constant(value.tensor.reshaped({})), shape), value.narrow_bits);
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

/// Gives 1, and fails the run where `delta` is 0.
Term unless_endless(Term delta, DType dtype) {
  return cast(checked(cast(ne(delta, 0), DType::I64), 1, 2), dtype);
}

/// The most elements of a range whose ends depend on data, if the graph tells.
std::optional<Size> longest_range(Measures& measures, Term start, Term limit, Term delta) {
  const std::optional<double> step = number(delta);
  if (!step && is_float(delta.dtype())) return std::nullopt;
  const Term rise = limit - start;
  const Term span = !step ? abs(rise) : *step > 0 ? rise : -rise;
  const std::optional<Size> most = measures.extent(cast(span, DType::I64)).most;
  const double length = std::abs(step.value_or(1));
  if (!most || !(length >= 0x1p-20 && length <= kMaxElements)) return std::nullopt;
  return length >= 1 ? ceil_div(*most, static_cast<int64_t>(length))
                     : *most * static_cast<int64_t>(std::ceil(1 / length));
}

/// A float quotient has a formula only where no rounding changes its ceiling, so `real_steps` would
/// agree. Otherwise the run takes that function's steps.
Size real_length(const Site& site, Term start, Term limit, Term delta, bool in_f64) {
  Measures& found = measures(site);
  const auto whole = [](Term steps) { return cast(emit("ceil", {steps}), DType::I64); };
  const Amount plain = found.amounts(site, whole((limit - start) / delta), "its length")[0];
  if (plain.formula() != nullptr) return max(*plain.formula(), 0);
  if (number(start) == 0 && number(delta) == 1) return found.at_least(whole(limit), 0);
  const auto in = [&](DType dtype) {
    return (cast(limit, dtype) - cast(start, dtype)) / cast(delta, dtype);
  };
  Term steps = in(DType::F64);
  if (!in_f64)
    steps = select(gt(steps, 1), minimum(steps, cast(in(DType::F32), DType::F64)), steps);
  const Term count = maximum(whole(steps), 0) * unless_endless(delta, DType::I64);
  return found.count(count, longest_range(found, start, limit, delta));
}

Size integer_length(const Site& site) {
  Measures& found = measures(site);
  const Amount start = single_amount(site, 0), limit = single_amount(site, 1);
  const Amount delta = single_amount(site, 2);
  if (delta.formula() != nullptr) {
    const Size step = checked_size(*delta.formula()), sign = step.high() < 0 ? -1 : 1;
    site.draft().require(step * sign >= 1, "the range is endless or too long");
    std::optional<Size> rise;
    if (start.formula() != nullptr && limit.formula() != nullptr) {
      rise = checked_size(*limit.formula()) - checked_size(*start.formula());
    } else if (start.formula() != nullptr && sign == 1) {
      rise = found.at_least(limit, checked_size(*start.formula())) - *start.formula();
    } else {
      rise = found.difference(limit, start);
    }
    if (rise) return max(ceil_div(*rise * sign, step * sign), 0);
  }
  // The distance between two `i64`s always fits a `u64`.
  Draft& draft = site.draft();
  const Term from = start.term(draft), to = limit.term(draft), step = delta.term(draft);
  const Term rises = gt(step, 0);
  const Term span =
      cast(select(rises, maximum(to, from) - from, from - minimum(to, from)), DType::U64);
  const Term stride = maximum(cast(abs(step), DType::U64), 1);
  const Term count = select(eq(span, 0), span, (span - 1) / stride + 1);
  return found.count(count * unless_endless(step, DType::U64),
                     longest_range(found, from, to, step));
}

/// Of ends that depend on ranges or on data.
Term range_by_sizes(const Site& site, bool in_f64) {
  const Term start = wide(as_scalar(site[0])), delta = wide(as_scalar(site[2]));
  const Size count = is_float(start.dtype())
                         ? real_length(site, start, wide(as_scalar(site[1])), delta, in_f64)
                         : integer_length(site);
  const Term places = iota(site.draft(), count, start.dtype());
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
  const bool in_f64 = (is_half(dtype) ? site.dtype("stash_type", DType::F32) : dtype) == DType::F64;
  if (!is_fixed) return range_by_sizes(site, in_f64);
  const auto number = [&](size_t i) -> long double {
    const uint64_t bits = site.known(i).bits(0);
    return is_float(dtype) ? number_of(bits, dtype) : integer_value(bits, dtype);
  };
  const long double start = number(0), limit = number(1), delta = number(2);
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
    const Term depth = cast(as_scalar(site[1]), DType::I64);
    return sizes_of(site, measures(site).amounts(site, depth, "the depth"))[0];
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
      {"ConstantOfShape", 1, "value", lower_constant_of_shape},
      {"Range", 3, "stash_type", lower_range},
      {"EyeLike", 1, "dtype k", lower_eye_like},
      {"Trilu", 2, "upper", lower_trilu},
      {"OneHot", 3, "axis", lower_one_hot},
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
