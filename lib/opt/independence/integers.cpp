#include "opt/independence/integers.h"

#include <algorithm>

#include "frontend/ir/checks.h"
#include "frontend/ir/polynomial.h"

namespace detc::independence {
namespace {

/// Sums and products of sizes within this cannot overflow.
constexpr long double kLargest = 0x1p60L;

long double magnitude(const Size& size) {
  return std::max(std::abs(static_cast<long double>(size.low())),
                  std::abs(static_cast<long double>(size.high())));
}

/// Keeps a long chain of arithmetic from growing its polynomials without end.
bool is_simple(const Size& size) {
  constexpr size_t kMost = 8;
  if (magnitude(size) > kLargest) return false;
  if (size.is_fixed()) return true;
  const std::vector<Monomial>& monomials = size.other_terms()->monomials;
  return monomials.size() <= kMost && monomials[0].factors.size() <= kMost;
}

IntegerForm between(Size low, Size high) { return {.rest = {{std::move(low), std::move(high)}}}; }

/// The value of every element, if they all have one that is harmless.
std::optional<Size> sole_value(const IntegerForm& form) {
  if (!form.is_harmless() || !form.rest || form.rest->low != form.rest->high) return std::nullopt;
  return form.rest->low;
}

NodeId first_origin(const IntegerForm& a, const IntegerForm& b) {
  return a.is_harmless() ? b.origin : b.is_harmless() ? a.origin : std::min(a.origin, b.origin);
}

std::optional<IntegerForm> sum(const IntegerForm& a, const IntegerForm& b) {
  if (!a.rest || !b.rest) return std::nullopt;
  return IntegerForm{a.stride + b.stride,
                     a.shift + b.shift,
                     {{a.rest->low + b.rest->low, a.rest->high + b.rest->high}},
                     first_origin(a, b)};
}

IntegerForm negated(const IntegerForm& form) {
  if (!form.rest) return form;
  return {-form.stride, -form.shift, {{-form.rest->high, -form.rest->low}}, form.origin};
}

std::optional<IntegerForm> scaled(const IntegerForm& form, const IntegerForm& by) {
  const std::optional<Size> factor = sole_value(by);
  if (!factor || factor->low() < 0 || !form.rest) return std::nullopt;
  for (const Size& part : {form.stride, form.shift, form.rest->low, form.rest->high}) {
    if (magnitude(part) * magnitude(*factor) > kLargest) return std::nullopt;
  }
  return IntegerForm{form.stride * *factor,
                     form.shift * *factor,
                     {{form.rest->low * *factor, form.rest->high * *factor}},
                     form.origin};
}

bool differ_only_in_rest(const IntegerForm& a, const IntegerForm& b) {
  return a.stride == b.stride && a.shift == b.shift;
}

}  // namespace

std::optional<Interval> IntegerForms::bounds(const IntegerForm& form) const {
  if (!form.rest) return std::nullopt;
  return Interval{form.shift + form.rest->low,
                  form.stride * (dim_.count() - 1) + form.shift + form.rest->high};
}

std::optional<IntegerForm> IntegerForms::fitted(IntegerForm form, DType dtype) const {
  if (form.rest && !dim_.is_in(form.shift)) {
    form.rest = {form.rest->low + form.shift, form.rest->high + form.shift};
    form.shift = 0;
  }
  if (form.rest && !is_float(dtype) && form.stride.low() >= 0 &&
      magnitude(form.stride) * magnitude(dim_.count()) <= kLargest &&
      std::ranges::all_of(std::array{form.stride, form.shift, form.rest->low, form.rest->high},
                          is_simple)) {
    const Interval all = *bounds(form);
    const ValueRange room = range_of(dtype);
    if (all.low.low() >= room.low && all.high.high() < room.high) return form;
  }
  return form.is_harmless() ? std::optional(IntegerForm{}) : std::nullopt;
}

std::optional<IntegerForm> IntegerForms::join(const IntegerForm& a, const IntegerForm& b) {
  if (!differ_only_in_rest(a, b)) return std::nullopt;
  if (!a.rest || !b.rest) return IntegerForm{};
  const auto least = [](const Size& x, const Size& y) {
    return surely(x <= y) ? x : surely(y <= x) ? y : Size(std::min(x.low(), y.low()));
  };
  return IntegerForm{a.stride,
                     a.shift,
                     {{least(a.rest->low, b.rest->low), -least(-a.rest->high, -b.rest->high)}},
                     first_origin(a, b)};
}

bool IntegerForms::is_below(const IntegerForm& a, const IntegerForm& b, int64_t gap) const {
  const std::optional<Interval> left = bounds(a), right = bounds(b);
  return left && right && surely(left->high + gap <= right->low);
}

std::optional<IntegerForm> IntegerForms::compare(Op op, const IntegerForm& a,
                                                 const IntegerForm& b) const {
  const auto known = [](bool truth) { return between(truth ? 1 : 0, truth ? 1 : 0); };
  if (op == Op::Gt || op == Op::Ge) return compare(op == Op::Gt ? Op::Lt : Op::Le, b, a);
  if (op == Op::Lt || op == Op::Le) {
    const int64_t gap = op == Op::Lt ? 1 : 0;
    if (is_below(a, b, gap)) return known(true);
    if (is_below(b, a, 1 - gap)) return known(false);
  } else if (is_below(a, b, 1) || is_below(b, a, 1)) {
    return known(op == Op::Ne);
  }
  return differ_only_in_rest(a, b) ? std::optional(between(0, 1)) : std::nullopt;
}

std::optional<IntegerForm> IntegerForms::exact(Op op, std::span<const IntegerForm> operands) const {
  const IntegerForm &a = operands.front(), &b = operands.back();
  if (is_comparison(op)) return compare(op, a, b);
  switch (op) {
    case Op::Convert: return a;
    case Op::Add: return sum(a, b);
    case Op::Sub: return sum(a, negated(b));
    case Op::Mul: return sole_value(b) ? scaled(a, b) : scaled(b, a);
    case Op::Minimum: return is_below(a, b, 0) ? a : is_below(b, a, 0) ? b : join(a, b);
    case Op::Maximum: return is_below(a, b, 0) ? b : is_below(b, a, 0) ? a : join(a, b);
    case Op::Select:
      if (!a.is_harmless()) return std::nullopt;
      if (sole_value(a) == Size(0)) return operands[2];
      return sole_value(a) == Size(1) ? operands[1] : join(operands[1], operands[2]);
    default: return std::nullopt;
  }
}

std::optional<IntegerForm> IntegerForms::elementwise(Op op, DType dtype,
                                                     std::span<const IntegerForm> operands) const {
  if (const std::optional<IntegerForm> form = exact(op, operands)) return fitted(*form, dtype);
  if (std::ranges::all_of(operands, &IntegerForm::is_harmless)) return IntegerForm{};
  return std::nullopt;
}

}  // namespace detc::independence
