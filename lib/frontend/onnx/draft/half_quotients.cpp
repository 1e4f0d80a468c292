#include "frontend/onnx/draft/half_quotients.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "frontend/onnx/draft/patterns.h"
#include "frontend/onnx/draft/spelled_norms.h"
#include "frontend/onnx/draft/terms.h"

namespace detc::onnx {
namespace {

/// Bounds each search through the graph, so that a model imports in linear time.
constexpr size_t kMostVisits = 64;

using Ids = std::set<size_t>;

bool is_view(Term x) { return is(x, {"reshape", "broadcast", "transpose"}); }
bool is_sum(Term x) { return is(x, {"sum", "mean"}); }
bool is_dot(Term x) { return is(x, {"dot", "matmul"}); }

bool is_elementwise(Term x) {
  return !is_guard(x) &&
         is(x, {"add", "sub", "mul", "div", "pow", "sqrt", "neg", "abs", "relu", "minimum",
                "maximum", "convert", "select", "eq", "ne", "lt", "le", "gt", "ge"});
}

bool can_repeat(Term x) {
  return (is_float(x.dtype()) || x.dtype() == DType::Bool) &&
         (is_elementwise(x) || is_view(x) || is_sum(x) || is_dot(x));
}

/// x without what only serves the range of `f16`: this file's guards, and Clip's default bound.
Term bare(Term x) {
  if (is_default_bound(x) && x.dtype() == DType::F16) x = operand(x, 2);
  const bool is_ours = is_guard(x) && is(operand(x, 2), {"select"}) &&
                       operand(operand(x, 2), 2).id() == operand(x, 1).id();
  return is_ours ? operand(x, 1) : x;
}

/// The steps that lead from some sources to a result.
class Cone {
 public:
  explicit Cone(Ids sources) : sources_(std::move(sources)) {}

  /// Takes in the steps from the sources to x, and tells whether any source leads there.
  bool reach(Term x) {
    visits_left_ = kMostVisits;
    return visit(x);
  }

  /// The step that computes x, if it is in the cone.
  std::optional<Term> step_of(Term x) const {
    const bool inside = !sources_.contains(x.id()) && steps_.contains(bare(x).id());
    return inside ? std::optional(bare(x)) : std::nullopt;
  }

  /// Operands come before their users.
  auto steps() const { return std::views::values(steps_); }

 private:
  bool visit(Term x) {
    if (sources_.contains(x.id()) || step_of(x)) return true;
    x = bare(x);
    if (x.id() < *sources_.begin() || !can_repeat(x) || visits_left_ == 0) return false;
    if (!seen_.insert(x.id()).second) return false;
    --visits_left_;
    bool reached = false;
    for (const Term from : entry(x).operands) reached = visit(from) || reached;
    if (reached) steps_.emplace(x.id(), x);
    return reached;
  }

  Ids sources_, seen_;
  std::map<size_t, Term> steps_;
  size_t visits_left_ = 0;
};

/// The factors of a sum's terms that depend on data, each as often as it is a factor.
std::vector<Term> factors_of(Term sum) {
  std::vector<Term> factors, pending = entry(sum).operands;
  for (size_t i = 0; i < pending.size(); ++i) {
    const Term x = unwidened(pending[i]);
    if (is_constant(x)) continue;
    const bool goes_on = pending.size() < kMostSteps;
    // A product may be rounded on its way into the sum.
    const bool is_rounded = is(x, {"convert"}) && is(operand(x, 0), {"mul", "pow"});
    if (goes_on && exponent_of(x) > 1) {
      pending.insert(pending.end(), 2, operand(x, 0));
    } else if (goes_on && (is_view(x) || is_rounded || is(x, {"mul", "abs"}) ||
                           (is(x, {"div"}) && is_constant(operand(x, 1))))) {
      pending.insert(pending.end(), entry(x).operands.begin(), entry(x).operands.end());
    } else {
      factors.push_back(x);
    }
  }
  return factors;
}

/// The x of an offset x - f(x), whose steps can overflow too. Any other factor is its own source.
Term source_of(Term factor) {
  if (!is(factor, {"sub"})) return factor;
  const Term x = unwidened(operand(factor, 0));
  return Cone({x.id()}).reach(operand(factor, 1)) ? x : factor;
}

/// What the sums of products nearest to `divisor` are computed from. A softmax's sum is not one.
Ids sources_of(Term divisor) {
  Ids sources, seen;
  std::vector<Term> pending = {divisor};
  for (size_t i = 0; i < std::min(pending.size(), kMostVisits); ++i) {
    const Term x = bare(pending[i]);
    if (!can_repeat(x) || is_constant(x) || !seen.insert(x.id()).second) continue;
    const std::vector<Term> factors = is_sum(x) || is_dot(x) ? factors_of(x) : std::vector<Term>();
    if (std::ranges::any_of(factors, [](Term f) { return is(f, {"exp", "softmax"}); })) continue;
    if (factors.size() > 1) {
      for (const Term factor : factors) sources.insert(source_of(factor).id());
    } else if (!is_dot(x)) {
      pending.insert(pending.end(), entry(x).operands.begin(), entry(x).operands.end());
    }
  }
  return sources;
}

/// The reciprocal or negative power that x comes from by roots, views and constant factors.
std::optional<Term> inverse_behind(Term x) {
  for (size_t i = 0; i < kMostSteps; ++i) {
    x = bare(x);
    if ((is(x, {"div"}) && is_constant(operand(x, 0))) || exponent_of(x).value_or(0) < 0) return x;
    if (is(x, {"mul"}) && std::ranges::any_of(entry(x).operands, is_constant)) {
      x = operand(x, is_constant(operand(x, 0)) ? 1 : 0);
    } else if (is_root(x) || is_view(x) || is(x, {"convert"})) {
      x = operand(x, 0);
    } else {
      break;
    }
  }
  return std::nullopt;
}

/// Adds up, in `f32`, the values on the way from a cone's sums to a divisor that can overflow. The
/// total is not finite where any of them is not, even if a later step hides that.
class Probe {
 public:
  /// Steps after `last` only give the total its shape. `stand_ins` replace the steps' own values.
  Probe(const Cone& cone, Term last, std::map<size_t, Term> stand_ins = {})
      : cone_(cone), last_(last), stand_ins_(std::move(stand_ins)) {}

  /// It broadcasts to x. There is none if no sum leads to x.
  std::optional<Term> at(Term x) {
    const std::optional<Term> step = cone_.step_of(x);
    if (!step) return std::nullopt;
    if (!totals_.contains(step->id())) totals_.emplace(step->id(), total_at(*step));
    return totals_.at(step->id());
  }

 private:
  Term value(Term step) const {
    return cast(stand_ins_.empty() ? step : stand_ins_.at(step.id()), DType::F32);
  }

  static bool can_overflow(Term step) {
    return step.dtype() == DType::F16 &&
           (is(step, {"mul", "div", "pow", "convert"}) ||
            (is(step, {"add", "sub"}) && std::ranges::none_of(entry(step).operands, is_constant)));
  }

  std::optional<Term> total_at(Term step) {
    if (is_sum(step) || is_dot(step)) return value(step);
    std::optional<Term> total;
    for (const Term from : entry(step).operands) {
      if (const std::optional<Term> part = at(from)) total = total ? *total + *part : *part;
    }
    if (!total) return std::nullopt;
    if (is_view(step) && (!is(step, {"broadcast"}) || entry(step).attributes.contains("dims"))) {
      return emit(entry(step).op->name, {broadcast(*total, operand(step, 0).shape())},
                  entry(step).attributes);
    }
    return step.id() <= last_.id() && can_overflow(step) ? *total + value(step) : *total;
  }

  const Cone& cone_;
  Term last_;
  std::map<size_t, Term> stand_ins_;
  std::map<size_t, std::optional<Term>> totals_;
};

/// The shape in which flags, one for each row of a quotient, line up with a value. There is none if
/// an element of the value serves several rows.
using Rows = std::optional<Shape>;

/// How flags that line up with a step line up with its operand `from`.
Rows rows_before(Term step, const Rows& rows, Term from) {
  if (!rows || is_dot(step) || is(step, {"transpose"}) || entry(step).attributes.contains("dims")) {
    return std::nullopt;
  }
  if (is_sum(step) || is(step, {"reshape"})) {
    if (product(*rows) != step.elements()) return std::nullopt;
    return is_sum(step) ? kept_shape(from, axes_of(step)) : from.shape();
  }
  Shape shape(rows->end() - from.rank(), rows->end());
  for (int64_t axis = 0; axis < from.rank(); ++axis) {
    if (shape[axis] != 1) shape[axis] = from.size(axis);
  }
  return product(shape) == product(*rows) ? Rows(shape) : std::nullopt;
}

/// For each step of a cone that ends in `quotient`, to which `flags` broadcast.
std::map<size_t, Rows> rows_of_steps(const Cone& cone, Term quotient, Term flags) {
  std::map<size_t, Rows> rows = {
      {quotient.id(), joined(Shape(quotient.rank() - flags.rank(), 1), flags.shape())}};
  for (const Term step : std::views::reverse(cone.steps())) {
    for (const Term from : entry(step).operands) {
      const std::optional<Term> earlier = cone.step_of(from);
      if (!earlier) continue;
      const Rows needed = rows_before(step, rows[step.id()], from);
      Rows& known = rows.emplace(earlier->id(), needed).first->second;
      if (known != needed) known = std::nullopt;
    }
  }
  return rows;
}

/// Each step with `f32` in place of `f16`. Only the rows that are not `finite` are meaningful.
std::map<size_t, Term> widened_steps(const Cone& cone, Term quotient, Term finite) {
  std::map<size_t, Rows> rows = rows_of_steps(cone, quotient, finite);
  const auto widened = [](DType dtype) { return dtype == DType::F16 ? DType::F32 : dtype; };
  std::map<size_t, Term> results;
  for (const Term step : cone.steps()) {
    std::vector<Term> operands;
    for (const Term from : entry(step).operands) {
      const std::optional<Term> earlier = cone.step_of(from);
      operands.push_back(earlier ? results.at(earlier->id()) : cast(from, widened(from.dtype())));
    }
    const Rows flags = is_sum(step) ? rows_before(step, rows[step.id()], operands[0]) : Rows();
    if (flags) operands[0] = rare_terms(reshape(finite, *flags), operands[0]);
    AttributeValues attributes = entry(step).attributes;
    if (attributes.contains("dtype")) attributes["dtype"] = widened(step.dtype());
    results.emplace(step.id(), step.draft().add(entry(step).op->name, operands, attributes)[0]);
  }
  return results;
}

/// `scale` is the operand of `quotient` that holds the divisor, and `last` the step up to which an
/// overflow on the way there counts.
std::optional<Term> guard(Term quotient, Term scale, Term last) {
  Ids sources = sources_of(scale);
  if (sources.empty()) return std::nullopt;
  Cone cone(std::move(sources));
  cone.reach(scale);
  const bool has_half_steps = std::ranges::any_of(cone.steps(), [&](Term step) {
    return step.id() <= bare(last).id() && step.dtype() == DType::F16 && !is_view(step) &&
           !is(step, {"abs"});
  });
  if (!has_half_steps || !cone.reach(quotient)) return std::nullopt;
  const std::optional<Term> probe = Probe(cone, last).at(scale);
  if (!probe) return std::nullopt;
  const Term finite = emit("is_finite", {*probe});
  const std::map<size_t, Term> steps = widened_steps(cone, quotient, finite);
  // Where `f32` is not finite either, the cause is not an overflow. A second `is_finite` would be
  // tested in the usual rows too.
  const Term helps = lt(abs(Probe(cone, last, steps).at(scale).value_or(*probe)), INFINITY);
  const Term rare = cast(steps.at(quotient.id()), quotient.dtype());
  return select(finite, quotient, select(helps, rare, quotient));
}

}  // namespace

Term guard_half_quotient(Term term) {
  const Term top = before(term, {"convert"});
  if (term.elements() == 0) return term;
  std::optional<Term> guarded;
  if (is(top, {"div"}) || exponent_of(top).value_or(0) < 0) {
    const Term divisor = operand(top, is(top, {"div"}) ? 1 : 0);
    guarded = guard(term, divisor, divisor);
  } else if (is(top, {"mul"})) {
    for (const Term factor : entry(top).operands) {
      const std::optional<Term> inverse = guarded ? std::nullopt : inverse_behind(factor);
      if (inverse) guarded = guard(term, factor, *inverse);
    }
  }
  return guarded.value_or(term);
}

}  // namespace detc::onnx
