#include "frontend/onnx/draft/spelled_norms.h"

#include <algorithm>
#include <cmath>

#include "frontend/ir/scalar.h"
#include "frontend/onnx/draft/terms.h"
#include "frontend/ops/composites.h"

namespace detc::onnx {
namespace {

/// Bounds each search, so that a long chain of ops imports in linear time.
constexpr size_t kMostSteps = 24;

const Draft::Entry& entry(Term x) { return x.draft()[x]; }
Term operand(Term x, size_t place) { return entry(x).operands[place]; }

bool is(Term x, std::initializer_list<std::string_view> ops) {
  return entry(x).op != nullptr && std::ranges::count(ops, entry(x).op->name) > 0;
}

/// The float that `x` comes from by these ops of one operand.
Term before(Term x, std::initializer_list<std::string_view> ops) {
  for (size_t i = 0; i < kMostSteps && is(x, ops) && is_float(operand(x, 0).dtype()); ++i) {
    x = operand(x, 0);
  }
  return x;
}

Term uncast(Term x) { return before(x, {"convert"}); }
bool same(Term a, Term b) { return uncast(a).id() == uncast(b).id(); }

/// The value that `x` is an exact copy of.
Term unwidened(Term x) {
  for (size_t i = 0; i < kMostSteps && is(x, {"convert"}); ++i) {
    const DType from = operand(x, 0).dtype();
    if (!is_float(from) || size_of(from) >= size_of(x.dtype())) break;
    x = operand(x, 0);
  }
  return x;
}

bool is_scalar(Term x) { return x.elements() == 1 && x.draft().input_behind(x) == nullptr; }

/// The value of a constant that has one element.
std::optional<double> number(Term x) {
  const std::optional<Tensor> known = x.elements() == 1 ? x.draft().peek(x) : std::nullopt;
  return known ? std::optional(number_of(known->bits(0), x.dtype())) : std::nullopt;
}

bool is_power(Term x, double exponent) {
  return is(x, {"pow"}) && number(operand(x, 1)) == exponent;
}

double largest(DType dtype) { return number_of(identity_bits(Combine::Min, dtype) - 1, dtype); }

/// Orders the float dtypes by the range of their exponents.
int range_of(DType dtype) { return std::ilogb(largest(dtype)); }

Dims axes_of(Term reduction) {
  Dims axes = std::get<Dims>(entry(reduction).attributes.at("axes"));
  std::ranges::sort(axes);
  return axes;
}

Dims kept_shape(Term x, const Dims& axes) {
  Dims shape = x.shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

/// The x of x².
std::optional<Term> squared(Term square) {
  square = uncast(square);
  if (is_power(square, 2) ||
      (is(square, {"mul"}) && same(operand(square, 0), operand(square, 1)))) {
    const Term base = uncast(operand(square, 0));
    return unwidened(operand(is(base, {"abs"}) ? base : square, 0));
  }
  return std::nullopt;
}

/// Whether `mean` is that of x along these axes.
bool is_mean_of(Term mean, Term x, const Dims& axes) {
  mean = before(mean, {"convert", "reshape"});
  return is(mean, {"mean"}) && same(operand(mean, 0), x) && axes_of(mean) == axes;
}

/// The x of x - mean(x).
std::optional<Term> centred(Term offset, const Dims& axes) {
  offset = uncast(offset);
  if (!is(offset, {"sub"})) return std::nullopt;
  const Term x = operand(offset, 0), mean = before(operand(offset, 1), {"convert", "broadcast"});
  const bool matches = is_mean_of(mean, x, axes) && mean.shape() == kept_shape(x, axes);
  return matches ? std::optional(unwidened(x)) : std::nullopt;
}

/// A reduction that measures the size of x's rows.
struct Measure {
  enum class Of : uint8_t { Magnitudes, Squares, Deviations };
  Of of;
  Term x;
  Dims axes;
  bool is_sum;
  /// The least range among the dtypes in which its terms are computed.
  int range;
};

/// The least range among `x` and its first operands, up to but without `source`.
int range_between(Term x, Term source) {
  int range = range_of(x.dtype());
  for (; x.id() != source.id(); x = operand(x, 0)) range = std::min(range, range_of(x.dtype()));
  return range;
}

std::optional<Measure> match_reduction(Term top) {
  using enum Measure::Of;
  if (!is(top, {"mean", "sum", "var"})) return std::nullopt;
  const Term terms = uncast(operand(top, 0));
  const auto measure = [&](Measure::Of of, Term x) {
    return Measure{of, x, axes_of(top), is(top, {"sum"}), range_between(top, x)};
  };
  if (is(top, {"var"})) return measure(Deviations, unwidened(operand(top, 0)));
  if (is(terms, {"abs"})) return measure(Magnitudes, unwidened(operand(terms, 0)));
  const std::optional<Term> base = squared(terms);
  if (!base) return std::nullopt;
  const std::optional<Term> x = centred(*base, axes_of(top));
  return x ? measure(Deviations, *x) : measure(Squares, *base);
}

/// Also takes the variance mean(x²) - mean(x)².
std::optional<Measure> match_measure(Term top) {
  if (!is(top, {"sub"})) return match_reduction(top);
  std::optional<Measure> measure = match_reduction(before(operand(top, 0), {"convert", "reshape"}));
  if (!measure || measure->of != Measure::Of::Squares || measure->is_sum) return std::nullopt;
  const std::optional<Term> mean = squared(operand(top, 1));
  if (!mean || !is_mean_of(*mean, measure->x, measure->axes) ||
      mean->shape() != operand(top, 0).shape()) {
    return std::nullopt;
  }
  measure->of = Measure::Of::Deviations;
  return measure;
}

/// One op between a measure and the divisor, with its other operand if that is a scalar.
struct Step {
  Term result;
  std::optional<Term> scalar;
};

struct Divisor {
  Measure measure;
  /// From the measure on.
  std::vector<Step> steps;
  /// The last value that is not finite where anything before it overflowed.
  Term probe;
  Dims shape;
  /// The least range among the dtypes of all those.
  int range;
};

bool is_root(Term x) { return is(x, {"sqrt"}) || is_power(x, 0.5); }

/// Whether it is the upper bound of a Clip that gives none, which hides an infinity.
bool is_default_bound(Term x) {
  return is(x, {"select"}) && is(operand(x, 0), {"gt"}) && entry(operand(x, 0)).name.empty() &&
         number(operand(x, 1)) == largest(x.dtype());
}

/// Whether a lowering chose here between a usual value, operand 1, and one for rows that overflow.
bool is_guard(Term x) {
  if (!is(x, {"select"})) return false;
  const Term test = operand(x, 0);
  return entry(test).name.empty() &&
         is(is(test, {"reshape"}) ? operand(test, 0) : test, {"is_finite"});
}

/// With `under_root`, the divisor is the square root of `top`.
std::optional<Divisor> match_divisor(Term top, bool under_root) {
  top = before(top, {"broadcast"});
  std::vector<Step> steps;
  Term x = top, probe = top;
  int range = range_of(top.dtype());
  for (size_t i = 0; i < kMostSteps && is_float(x.dtype()); ++i) {
    range = std::min(range, range_of(x.dtype()));
    if (std::optional<Measure> measure = match_measure(x)) {
      const auto roots = std::ranges::count_if(steps, is_root, &Step::result) + under_root;
      if (roots != (measure->of == Measure::Of::Magnitudes ? 0 : 1)) return std::nullopt;
      std::ranges::reverse(steps);
      range = std::min(range, measure->range);
      return Divisor{*std::move(measure), std::move(steps), probe, top.shape(), range};
    }
    size_t next = 0;
    if (is_root(x)) {
      steps.push_back({x});
    } else if (is(x, {"add", "maximum", "mul", "div"})) {
      next = is(x, {"div"}) || is_scalar(operand(x, 1)) ? 0 : 1;
      const Term scalar = operand(x, 1 - next);
      if (!is_scalar(scalar)) return std::nullopt;
      steps.push_back({x, scalar});
    } else if (is_default_bound(x)) {
      next = 2;
      probe = operand(x, next);
    } else if (is_guard(x)) {
      next = 1;
    } else if (!is(x, {"convert", "reshape"})) {
      return std::nullopt;
    }
    x = operand(x, next);
  }
  return std::nullopt;
}

/// Divides by a divisor that is computed anew, from rows that are scaled to fit.
class Rescue {
 public:
  explicit Rescue(const Divisor& divisor)
      : divisor_(divisor),
        x_(wide(divisor.measure.x)),
        factor_(divisor.range < range_of(x_.dtype()) ? 1 : shrink_for_squares(x_.dtype())),
        finite_(emit("is_finite", {divisor.probe})),
        finite_rows_(reshape(finite_, kept_shape(x_, divisor.measure.axes))) {}

  /// `usual` is `dividend` over the divisor, as the model computes it.
  Term guard(Term usual, Term dividend, bool under_root) const {
    const Term root = reshape(scaled_divisor(under_root), divisor_.shape);
    return select(reshape(finite_, divisor_.shape), usual,
                  cast(scaled_dividend(dividend) / root, usual.dtype()));
  }

 private:
  Term scaled_measure() const {
    const Measure& measure = divisor_.measure;
    const Term terms = x_ * factor_;
    if (measure.of != Measure::Of::Deviations) {
      return reduce(
          measure.is_sum ? "sum" : "mean",
          rare_terms(finite_rows_, measure.of == Measure::Of::Squares ? terms * terms : abs(terms)),
          measure.axes, true);
    }
    const Term variance = reduce("var", rare_terms(finite_rows_, terms), measure.axes, true);
    // The deviations of a row of equal elements are only the rounding error of its mean.
    return select(eq(variance, 0), INFINITY,
                  measure.is_sum ? variance * product(pick(x_.shape(), measure.axes)) : variance);
  }

  Term scaled_divisor(bool under_root) const {
    Term value = scaled_measure();
    bool is_square = divisor_.measure.of != Measure::Of::Magnitudes;
    for (const Step& step : divisor_.steps) {
      if (!step.scalar) {
        value = sqrt(value);
        is_square = false;
        continue;
      }
      Term scalar = cast(as_scalar(*step.scalar), x_.dtype());
      if (is(step.result, {"add", "maximum"})) {
        scalar = is_square ? scalar * factor_ * factor_ : scalar * factor_;
      }
      value = emit(entry(step.result).op->name, {value, scalar});
    }
    return under_root ? sqrt(value) : value;
  }

  Term scaled_dividend(Term dividend) const {
    const Dims& axes = divisor_.measure.axes;
    const std::optional<Term> x = centred(dividend, axes);
    if (!x || !same(*x, divisor_.measure.x)) return cast(dividend, x_.dtype()) * factor_;
    const Term mean = reduce("mean", rare_terms(finite_rows_, x_ * kShrinkForSums), axes, true);
    return fma(x_, factor_, mean * (-factor_ / kShrinkForSums));
  }

  const Divisor& divisor_;
  const Term x_;
  const double factor_;
  const Term finite_, finite_rows_;
};

std::optional<Term> guard_quotient(Term usual, Term dividend, Term by, bool under_root) {
  const std::optional<Divisor> divisor = match_divisor(by, under_root);
  if (!divisor) return std::nullopt;
  const Term x = divisor->measure.x;
  const bool can_overflow = divisor->range <= range_of(x.dtype());
  const bool has_rows = x.elements() > 0 &&
                        divisor->probe.elements() == product(kept_shape(x, divisor->measure.axes));
  if (!can_overflow || !has_rows) return std::nullopt;
  return Rescue(*divisor).guard(usual, dividend, under_root);
}

/// `usual` is `dividend` times `inverse`, which must be 1 / y or pow(y, -0.5).
std::optional<Term> guard_product(Term usual, Term dividend, Term inverse) {
  if (is_power(inverse, -0.5)) return guard_quotient(usual, dividend, operand(inverse, 0), true);
  if (!is(inverse, {"div"}) || number(operand(inverse, 0)) != 1) return std::nullopt;
  return guard_quotient(usual, dividend, operand(inverse, 1), false);
}

std::optional<Term> try_guard(Term term) {
  const Term top = uncast(term);
  if (is(top, {"div"})) return guard_quotient(term, operand(top, 0), operand(top, 1), false);
  if (is(top, {"pow"})) return guard_product(term, like(top, 1), top);
  if (!is(top, {"mul"})) return std::nullopt;
  for (const size_t place : {1, 0}) {
    const Term guarded = before(operand(top, place), {"convert", "broadcast"});
    if (!is_guard(guarded)) continue;
    const Term inverse = uncast(operand(guarded, 1));
    if (const auto product = guard_product(term, operand(top, 1 - place), inverse)) return product;
  }
  return std::nullopt;
}

}  // namespace

Term guard_norm(Term term) {
  return is_float(term.dtype()) ? try_guard(term).value_or(term) : term;
}

Term rare_terms(Term finite, Term terms) { return select(finite, 0, terms); }

Term guarded_mean(Term x, const Dims& axes) {
  const Term mean = reduce("mean", x, axes, true);
  const Term finite = emit("is_finite", {mean});
  const Term scaled = reduce("mean", rare_terms(finite, x * kShrinkForSums), axes, true);
  return select(finite, mean, scaled / kShrinkForSums);
}

}  // namespace detc::onnx
