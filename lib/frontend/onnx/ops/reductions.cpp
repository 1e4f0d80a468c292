#include <cmath>

#include "frontend/onnx/draft/spelled_norms.h"
#include "frontend/onnx/found/measures.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

/// The axes of one node, to reduce with any of the format's ops.
struct Reducer {
  Dims axes;
  bool keepdims = true;

  Term operator()(std::string_view op, Term x) const { return reduce(op, x, axes, keepdims); }
};

OnnxOp reduction(std::string_view name, Term (*function)(Term, const Reducer&)) {
  const auto lowering = [function](const Site& site) {
    const Term x = site[0];
    Dims axes = distinct_axes(site.listed_axes(1), x.rank());
    if (axes.empty() && !site.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank());
    return cast(function(x, {axes, site.flag("keepdims", true)}), x.dtype());
  };
  return {name, 2, "axes keepdims noop_with_empty_axes", lowering, {1}};
}

Term as_real(Term x) { return is_float(x.dtype()) ? wide(x) : cast(x, DType::F64); }
Term squared(Term x) { return x * x; }

Term reduce_mean(Term x, const Reducer& over) {
  if (is_float(x.dtype())) return over("mean", x);
  const Size count = max(product(pick(x.shape(), over.axes)), 1);
  if (size_of(x.dtype()) < 8) {
    return over("sum", cast(x, is_signed(x.dtype()) ? DType::I64 : DType::U64)) / count;
  }
  // Quotients and remainders are summed apart, since the whole sum may not fit.
  const Term rests = over("sum", emit("rem", {x, count}));
  const Term mean = over("sum", x / count) + rests / count;
  if (is_unsigned(x.dtype())) return mean;
  const Term towards = sign(emit("rem", {rests, count}));
  return select(eq(sign(mean), -towards), mean + towards, mean);
}

/// Where the squares overflow or vanish, the elements are first scaled by a power of two.
Term reduce_l2(Term x, const Reducer& over) {
  if (x.dtype() == DType::F16 || !is_float(x.dtype()))
    return sqrt(over("sum", squared(as_real(x))));
  const double far = growth_for_squares(x.dtype());
  const Term plain = reduce("sum", squared(wide(x)), over.axes, true);
  const Term vanishes = squares_vanish(plain);
  const Term fits = emit("is_finite", {select(vanishes, INFINITY, plain)});
  const Term scale = select(vanishes, far, like(plain, 1 / far));
  const Term sum = over("sum", rare_terms(fits, squared(wide(x) * scale)));
  const Term root = select(fits, sqrt(plain), sqrt(reshape(sum, plain.shape())) / scale);
  return reshape(root, sum.shape());
}

Term log_sum_exp(Term given, const Reducer& over) {
  const Term x = as_real(given);
  const Term largest = reduce("reduce_max", x, over.axes, true);
  const Term shift = select(emit("is_finite", {largest}), largest, 0);
  const Term logarithm = log(over("sum", exp(x - shift)));
  return logarithm + reshape(shift, logarithm.shape());
}

OnnxOp arg_extreme(std::string_view name, std::string_view op) {
  return {name, 1, "axis keepdims select_last_index", [op](const Site& site) {
            const int64_t axis = site.axis(site[0].rank(), 0);
            const bool last = site.flag("select_last_index");
            const Term place = emit(
                op, {last ? reverse(site[0], {axis}) : site[0]},
                {{"axis", axis}, {"keepdims", site.flag("keepdims", true)}, {"dtype", DType::I64}});
            return last ? site[0].size(axis) - 1 - place : place;
          }};
}

OnnxOp scan(std::string_view name, std::string_view op) {
  const auto lowering = [op](const Site& site) {
    return emit(op, {site[0]},
                {{"axis", site.known_size(1).fixed()},
                 {"reverse", site.flag("reverse")},
                 {"exclusive", site.flag("exclusive")}});
  };
  return {name, 2, "reverse exclusive", lowering, {1}};
}

Term log_add_exp(Term a, Term b) {
  const Term larger = maximum(a, b);
  return select(emit("is_finite", {larger}), larger + log1p(exp(minimum(a, b) - larger)), larger);
}

/// Each element takes in the one 1, 2, 4, ... places before it, so later ones change nothing.
Outputs lower_log_cum_sum_exp(const Site& site) {
  const Term given = wide(site[0]);
  Term x = given;
  const int64_t axis = site.axis(x.rank(), 0);
  const Size& size = given.size(axis);
  const Shape none(x.rank(), 0);
  for (int64_t reach = 1; reach < std::min(size.high(), kMaxElements); reach *= 2) {
    x = log_add_exp(
        x, pad(x, -INFINITY, with_entry(none, axis, reach), with_entry(none, axis, -reach)));
  }
  // The first round makes -0 and NaNs canonical, and a single element has no round.
  if (!size.is_fixed()) x = select(holds(site.draft(), size <= 1), given, x);
  return cast(x, site[0].dtype());
}

/// Integer keys in the opposite order. The bits of a float's magnitude rise with it, up to NaN.
Term inverted(Term x) {
  if (!is_float(x.dtype())) return emit("not", {x});
  const DType dtype = is_half(x.dtype())        ? DType::I16
                      : x.dtype() == DType::F32 ? DType::I32
                                                : DType::I64;
  const Term magnitude = emit("bitcast", {abs(x)}, {{"dtype", dtype}});
  return select(lt(x, 0), magnitude, -magnitude);
}

Outputs lower_top_k(const Site& site) {
  const int64_t axis = site.axis(site[0].rank(), -1);
  const Size k = site.has("k") ? site.integer("k") : found_size(site, 1, {0, site[0].size(axis)});
  const bool largest = site.flag("largest", true);
  const Term x = move_axis(site[0], axis, -1);
  const std::vector<Term> top = site.draft().add("top_k", {largest ? x : inverted(x)}, {{"k", k}});
  const Term values = largest ? top[0] : take_along(x, top[1], -1);
  return std::vector{move_axis(values, -1, axis), cast(move_axis(top[1], -1, axis), DType::I64)};
}

}  // namespace

std::vector<OnnxOp> reduce_ops() {
  using R = const Reducer&;
  return {
      reduction("ReduceSum", [](Term x, R over) { return over("sum", x); }),
      reduction("ReduceProd", [](Term x, R over) { return over("prod", x); }),
      reduction("ReduceMin", [](Term x, R over) { return over("reduce_min", x); }),
      reduction("ReduceMax", [](Term x, R over) { return over("reduce_max", x); }),
      reduction("ReduceL1", [](Term x, R over) { return over("sum", abs(x)); }),
      reduction("ReduceL2", reduce_l2),
      reduction("ReduceSumSquare", [](Term x, R over) { return over("sum", squared(wide(x))); }),
      reduction("ReduceLogSum", [](Term x, R over) { return log(over("sum", as_real(x))); }),
      reduction("ReduceLogSumExp", log_sum_exp),
      reduction("ReduceMean", reduce_mean),
      arg_extreme("ArgMax", "argmax"),
      arg_extreme("ArgMin", "argmin"),
      scan("CumSum", "cumsum"),
      scan("CumProd", "cumprod"),
      {"LogCumSumExp", 1, "axis", lower_log_cum_sum_exp},
      {"TopK", 2, "axis largest sorted k", lower_top_k},
  };
}

}  // namespace detc::onnx
