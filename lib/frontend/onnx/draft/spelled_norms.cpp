#include "frontend/onnx/draft/spelled_norms.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "frontend/ir/scalar.h"
#include "frontend/onnx/draft/half_quotients.h"
#include "frontend/onnx/draft/patterns.h"
#include "frontend/onnx/draft/terms.h"
#include "frontend/ops/composites.h"
#include "frontend/ops/limits.h"

namespace detc::onnx {
namespace {

Term uncast(Term x) { return before(x, {"convert"}); }
bool same(Term a, Term b) { return uncast(a).id() == uncast(b).id(); }

bool is_scalar(Term x) { return x.elements() == 1 && is_constant(x); }
bool is_power(Term x, double exponent) { return exponent_of(x) == exponent; }
bool is_reciprocal(Term x) {
  return is_power(x, -1) || (is(x, {"div"}) && number(operand(x, 0)) == 1);
}

/// Orders the float dtypes by the range of their exponents.
int range_of(DType dtype) { return std::ilogb(largest(dtype)); }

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

/// Whether a scalar is `count` in this dtype, or with `inverse` its reciprocal.
bool is_count(Term scalar, const Size& count, bool inverse, DType dtype) {
  constexpr std::string_view kWhat = "whether a norm's sum is divided by its number of terms";
  if (!is_scalar(scalar)) return false;
  Draft& draft = scalar.draft();
  if (const std::optional<double> value = number(scalar)) {
    const double whole = std::round(inverse ? 1 / *value : *value);
    if (!count.is_fixed() && !(whole >= 1 && whole <= kMaxElements)) return false;
    const double n = count.is_fixed() ? static_cast<double>(count.fixed()) : whole;
    return *value == number_of(bits_of(inverse ? 1 / n : n, dtype), dtype) &&
           draft.decide(same_size(count, static_cast<int64_t>(n)), kWhat);
  }
  const auto numbers = draft.is_constant(scalar) ? std::nullopt : draft.numbers(scalar);
  if (!numbers || numbers->front().bits) return false;
  const Number& x = numbers->front();
  return draft.decide(
      inverse ? same_size(x.over * count, x.under) : same_size(x.over, count * x.under), kWhat);
}

/// The reduction in a mean, which may be spelled as sum / n or sum · (1 / n).
std::optional<Term> averaging(Term mean) {
  mean = before(mean, {"convert", "reshape"});
  if (is(mean, {"mean"})) return mean;
  if (!is(mean, {"div", "mul"})) return std::nullopt;
  const bool divides = is(mean, {"div"});
  const size_t place = divides || is_scalar(operand(mean, 1)) ? 0 : 1;
  const Term sum = before(operand(mean, place), {"convert", "reshape"});
  if (!is(sum, {"sum"})) return std::nullopt;
  const Size count = product(pick(operand(sum, 0).shape(), axes_of(sum)));
  const bool averages = is_count(operand(mean, 1 - place), count, !divides, mean.dtype());
  return averages ? std::optional(sum) : std::nullopt;
}

/// Whether `mean` is that of x along these axes.
bool is_mean_of(Term mean, Term x, const Dims& axes) {
  const std::optional<Term> reduction = averaging(mean);
  return reduction && same(operand(*reduction, 0), x) && axes_of(*reduction) == axes;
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
  const bool has_mean_op =
      x && is(before(operand(uncast(*base), 1), {"convert", "broadcast", "reshape"}), {"mean"});
  return has_mean_op ? measure(Deviations, *x) : measure(Squares, *base);
}

/// Also takes the variance mean(x²) - mean(x)².
std::optional<Measure> match_measure(Term top) {
  if (!is(top, {"sub"})) return match_reduction(top);
  const std::optional<Term> reduction = averaging(operand(top, 0));
  std::optional<Measure> measure = reduction ? match_reduction(*reduction) : std::nullopt;
  if (!measure || measure->of != Measure::Of::Squares) return std::nullopt;
  const std::optional<Term> mean = squared(operand(top, 1));
  if (!mean || !is_mean_of(*mean, measure->x, measure->axes) ||
      mean->shape() != operand(top, 0).shape()) {
    return std::nullopt;
  }
  measure->of = Measure::Of::Deviations;
  measure->is_sum = false;
  return measure;
}

/// One op between a measure and the divisor, with its other operand if it has one.
struct Step {
  Term result;
  std::optional<Term> constant;
};

struct Divisor {
  Measure measure;
  /// From the measure on.
  std::vector<Step> steps;
  /// The last value, of one element a row, that is not finite where anything before it overflowed.
  Term probe;
  /// Of the rows, as they broadcast to the divisor.
  Shape shape;
  /// The least range among the dtypes of all those.
  int range;
};

/// With `under_root`, the divisor is the square root of `top`.
std::optional<Divisor> match_divisor(Term top, bool under_root) {
  top = before(top, {"broadcast"});
  std::vector<Step> steps;
  Term x = top, probe = top;
  Shape shape = top.shape();
  bool is_reshaped = false;
  int range = range_of(top.dtype());
  for (size_t i = 0; i < kMostSteps && is_float(x.dtype()); ++i) {
    range = std::min(range, range_of(x.dtype()));
    if (std::optional<Measure> measure = match_measure(x)) {
      const auto roots = std::ranges::count_if(steps, is_root, &Step::result) + under_root;
      if (roots != (measure->of == Measure::Of::Magnitudes ? 0 : 1)) return std::nullopt;
      std::ranges::reverse(steps);
      range = std::min(range, measure->range);
      return Divisor{*std::move(measure), std::move(steps), probe, shape, range};
    }
    size_t next = 0;
    bool spreads = is(x, {"broadcast"});
    if (is_root(x) || is(x, {"relu"})) {
      steps.push_back({x});
    } else if (is(x, {"add", "maximum", "mul", "div"})) {
      next = is(x, {"div"}) || is_constant(operand(x, 1)) ? 0 : 1;
      const Term constant = operand(x, 1 - next);
      spreads = constant.elements() != 1;
      if (!is_constant(constant)) return std::nullopt;
      steps.push_back({x, constant});
    } else if (is_default_bound(x)) {
      next = 2;
      probe = operand(x, next);
    } else if (is_guard(x)) {
      next = 1;
    } else if (!is(x, {"convert", "reshape", "broadcast"})) {
      return std::nullopt;
    }
    is_reshaped = is_reshaped || is(x, {"reshape"}) || entry(x).attributes.contains("dims");
    if (spreads) {
      // The probe misses the later steps, which `f16` has no room for.
      if (is_reshaped || range <= range_of(DType::F16)) return std::nullopt;
      probe = operand(x, next);
      shape = probe.shape();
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
        finite_rows_(reshape(finite_, kept_shape(x_, divisor.measure.axes))),
        measure_(scaled_measure()) {}

  /// Of the scaled rows. It is finite in the usual rows, unless it is one of deviations.
  Term measure() const { return measure_; }

  /// `usual` is `dividend` over the divisor, as the model computes it.
  Term guard(Term usual, Term dividend, bool under_root) const {
    const Term root = scaled_divisor(under_root);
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
    Term value = reshape(measure_, divisor_.shape);
    bool is_square = divisor_.measure.of != Measure::Of::Magnitudes;
    for (const Step& step : divisor_.steps) {
      if (!step.constant) {
        value = emit(is_root(step.result) ? "sqrt" : "relu", {value});
        is_square = is_square && !is_root(step.result);
        continue;
      }
      Term constant = *step.constant;
      constant = cast(is_scalar(constant) ? as_scalar(constant) : constant, x_.dtype());
      if (is(step.result, {"add", "maximum"})) {
        constant = is_square ? constant * factor_ * factor_ : constant * factor_;
      }
      value = emit(entry(step.result).op->name, {value, constant});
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
  const Term finite_, finite_rows_, measure_;
};

std::optional<Term> guard_quotient(Term usual, Term dividend, Term by, bool under_root) {
  std::optional<Divisor> divisor = match_divisor(by, under_root);
  if (!divisor) return std::nullopt;
  const Term x = divisor->measure.x;
  const bool can_overflow = divisor->range <= range_of(x.dtype());
  const bool has_rows = x.elements() != 0 &&
                        divisor->probe.elements() == product(kept_shape(x, divisor->measure.axes));
  if (!can_overflow || !has_rows) return std::nullopt;
  const Rescue rescue(*divisor);
  const Term guarded = rescue.guard(usual, dividend, under_root);
  Measure& measure = divisor->measure;
  const std::optional<Term> source = centred(x, measure.axes);
  if (!source || measure.of != Measure::Of::Squares) return guarded;
  // Offsets from sum / n can overflow themselves, and those rows start from the offsets' source.
  measure.of = Measure::Of::Deviations;
  measure.x = *source;
  divisor->probe = rescue.measure();
  return Rescue(*divisor).guard(guarded, dividend, under_root);
}

/// `usual` is `dividend` times `inverse`, which must be 1 / y, its root, or pow(y, -0.5).
std::optional<Term> guard_product(Term usual, Term dividend, Term inverse) {
  if (is_power(inverse, -0.5)) return guard_quotient(usual, dividend, operand(inverse, 0), true);
  const bool under_root = is_root(inverse);
  if (under_root) inverse = uncast(operand(inverse, 0));
  if (!is_reciprocal(inverse)) return std::nullopt;
  const Term by = operand(inverse, is(inverse, {"div"}) ? 1 : 0);
  return guard_quotient(usual, dividend, by, under_root);
}

std::optional<Term> try_guard(Term term) {
  const Term top = uncast(term);
  if (is(top, {"div"})) return guard_quotient(term, operand(top, 0), operand(top, 1), false);
  if (exponent_of(top).value_or(0) < 0) return guard_product(term, like(top, 1), top);
  if (!is(top, {"mul"})) return std::nullopt;
  for (const size_t place : {1, 0}) {
    const Term factor = before(operand(top, place), {"convert", "broadcast"});
    if (!is_guard(factor) && !is_root(factor)) continue;
    const Term inverse = is_guard(factor) ? uncast(operand(factor, 1)) : factor;
    if (const auto product = guard_product(term, operand(top, 1 - place), inverse)) return product;
  }
  return std::nullopt;
}

}  // namespace

Term guard_norm(Term term) {
  if (!is_float(term.dtype())) return term;
  const std::optional<Term> guarded = try_guard(term);
  return guarded ? *guarded : guard_half_quotient(term);
}

Term rare_terms(Term finite, Term terms) { return select(finite, 0, terms); }

Term squares_vanish(Term sum) {
  return lt(sum, (sum.dtype() == DType::F64 ? DBL_MIN : FLT_MIN) * 0x1p-12);
}

Term guarded_mean(Term x, const Dims& axes) {
  const Term mean = reduce("mean", x, axes, true);
  const Term finite = emit("is_finite", {mean});
  const Term scaled = reduce("mean", rare_terms(finite, x * kShrinkForSums), axes, true);
  return select(finite, mean, scaled / kShrinkForSums);
}

}  // namespace detc::onnx
