#include "frontend/ir/size.h"

#include <algorithm>
#include <numeric>

#include "frontend/ir/polynomial.h"
#include "support/error.h"
#include "support/printable.h"

namespace detc {
namespace {

using Kind = Factor::Kind;

/// The factor that a monomial is, if it is no more than that.
const Factor* sole_factor(const Monomial& monomial) {
  return monomial.factors.size() == 1 && monomial.coefficient == 1 ? monomial.factors[0].get()
                                                                   : nullptr;
}

const Factor* sole_factor(const Size& size) {
  if (size.is_fixed() || size.constant_term() != 0) return nullptr;
  const std::vector<Monomial>& monomials = size.other_terms()->monomials;
  return monomials.size() == 1 ? sole_factor(monomials[0]) : nullptr;
}

Size quotient_factor(const Size& a, const Size& b) {
  const int64_t least = std::max<int64_t>(b.low(), 1), most = std::max(b.high(), least);
  const auto divided = [](int64_t bound, int64_t by) {
    return std::abs(bound) >= kLargestBound ? bound : floor_div(bound, by);
  };
  return size_of_factor({.kind = Kind::Quotient,
                         .a = a,
                         .b = b,
                         .low = divided(a.low(), a.low() < 0 ? least : most),
                         .high = divided(a.high(), a.high() < 0 ? most : least)});
}

/// For a dividend whose coefficients lie below the divisor.
Size fixed_quotient(const Size& a, int64_t divisor) {
  if (a.is_fixed()) return 0;
  const int64_t common = std::gcd(fixed_factor(a - a.constant_term()), divisor);
  if (common > 1) return divide_polynomials(a, common).quotient / (divisor / common);
  // (x / b + y) / d is (x + b * y) / (b * d).
  for (const Monomial& monomial : a.other_terms()->monomials) {
    const Factor* inner = sole_factor(monomial);
    if (inner == nullptr || inner->kind != Kind::Quotient || !inner->b.is_fixed()) continue;
    return (inner->a + inner->b * (a - sum_of({monomial}))) / (inner->b * divisor);
  }
  return quotient_factor(a, divisor);
}

Size extreme(Kind kind, const Size& a, const Size& b) {
  const bool is_min = kind == Kind::Min;
  if (surely(a <= b)) return is_min ? a : b;
  if (surely(b <= a)) return is_min ? b : a;
  if (std::is_lt(compare(a, b))) return extreme(kind, b, a);
  // One form for min(n + 1, 8) and min(n, 7) + 1.
  if (const int64_t shift = a.constant_term(); shift != 0) {
    return extreme(kind, a - shift, b - shift) + shift;
  }
  if (const Factor* inner = sole_factor(a);
      inner != nullptr && inner->kind == kind && inner->b.is_fixed() && b.is_fixed()) {
    return extreme(kind, inner->a, extreme(kind, inner->b, b));
  }
  const auto pick = [&](int64_t x, int64_t y) { return is_min ? std::min(x, y) : std::max(x, y); };
  return size_of_factor({.kind = kind,
                         .a = a,
                         .b = b,
                         .low = pick(a.low(), b.low()),
                         .high = pick(a.high(), b.high())});
}

/// The factors that all of the monomials have.
Size common_factors(const std::vector<Monomial>& monomials) {
  Monomial common{monomials[0].factors};
  for (const Monomial& monomial : monomials) {
    std::vector<FactorPtr> shared;
    std::ranges::set_intersection(
        common.factors, monomial.factors, std::back_inserter(shared),
        [](const FactorPtr& x, const FactorPtr& y) { return std::is_lt(compare(*x, *y)); });
    common.factors = std::move(shared);
  }
  return sum_of({common});
}

/// What is left of a size without the number and the factors that divide all of its monomials.
Size primitive_part(const Size& size) {
  return divide_polynomials(size, common_factors(monomials_of(size)) * fixed_factor(size)).quotient;
}

Size apply(Formula::Kind kind, const Size& a, const Size& b) {
  using enum Formula::Kind;
  const auto divisor = [&] { return b.low() >= 0 && b.high() > 0 ? b : max(b, 1); };
  switch (kind) {
    case Add: return a + b;
    case Subtract: return a - b;
    case Multiply: return a * b;
    case Divide: return a / divisor();
    case Remainder: return a % divisor();
    case Min: return min(a, b);
    case Max: return max(a, b);
    case AtMost: return (a <= b).indicator();
    case Equal: return same_size(a, b).indicator();
    default: DETC_UNREACHABLE();
  }
}

int64_t value_of(const Factor& factor, const DimValues& values) {
  if (factor.kind == Kind::Dim) {
    const auto value = values.find(factor.name);
    if (value == values.end()) fail("the dimension ", quote(factor.name), " has no size");
    return value->second;
  }
  const int64_t a = factor.a.at(values), b = factor.b.at(values);
  if (factor.kind == Kind::Quotient) return floor_div(a, std::max<int64_t>(b, 1));
  if (factor.kind == Kind::AtMost) return a <= b ? 1 : 0;
  return factor.kind == Kind::Min ? std::min(a, b) : std::max(a, b);
}

/// `tight` puts a quotient in brackets, as it must be in a product.
std::string factor_text(const Factor& factor, bool tight) {
  const auto operand = [](const Size& size) {
    const Factor* alone = sole_factor(size);
    if (alone != nullptr) return factor_text(*alone, true);
    return size.is_fixed() && size.fixed() >= 0 ? to_string(size) : cat('(', size, ')');
  };
  switch (factor.kind) {
    case Kind::Dim: return Formula::spell(factor.name);
    case Kind::Min: return cat("min(", factor.a, ", ", factor.b, ')');
    case Kind::Max: return cat("max(", factor.a, ", ", factor.b, ')');
    case Kind::AtMost: return cat('(', factor.a, " <= ", factor.b, ')');
    case Kind::Quotient:
      return cat(tight ? "(" : "", operand(factor.a), '/', operand(factor.b), tight ? ")" : "");
  }
  DETC_UNREACHABLE();
}

}  // namespace

Size Size::dim(std::string name, DimRange range) {
  return size_of_factor({.name = std::move(name), .low = range.low, .high = range.high});
}

Size Size::of(const Formula& formula, const DimChoices& dims) {
  std::vector<Size> stack;
  for (const auto& [kind, number, name] : formula.steps()) {
    if (kind == Formula::Kind::Number) {
      stack.emplace_back(number);
    } else if (kind != Formula::Kind::Name) {
      const Size right = std::move(stack.back());
      stack.pop_back();
      stack.back() = apply(kind, stack.back(), right);
    } else if (const auto range = dims.ranges.find(name); range != dims.ranges.end()) {
      stack.push_back(dim(name, range->second));
    } else if (const auto value = dims.fixed.find(name); value != dims.fixed.end()) {
      stack.emplace_back(value->second);
    } else {
      fail("the dimension ", quote(name), " has no size");
    }
  }
  return stack[0];
}

int64_t Size::refuse_range() const {
  const DimRanges ranges = dims();
  const auto& [name, range] = *ranges.begin();
  fail("the size ", *this, " must be known at compile time here, but ", quote(name),
       " is a range. List its sizes instead, as in --dim ",
       shell_word(cat(name, '=', range.low, ',', range.high)));
}

int64_t Size::at(const DimValues& values) const {
  if (is_fixed()) return constant_;
  Size sum = constant_;
  for (const Monomial& monomial : terms_->monomials) {
    Size term = monomial.coefficient;
    for (const FactorPtr& factor : monomial.factors) term *= value_of(*factor, values);
    sum += term;
  }
  return sum.fixed();
}

DimRanges Size::dims() const {
  DimRanges ranges;
  if (is_fixed()) return ranges;
  for (const Monomial& monomial : terms_->monomials) {
    for (const FactorPtr& factor : monomial.factors) {
      if (factor->kind == Kind::Dim) ranges[factor->name] = {factor->low, factor->high};
      ranges.merge(factor->a.dims());
      ranges.merge(factor->b.dims());
    }
  }
  return ranges;
}

Formula Size::formula() const { return is_fixed() ? constant_ : Formula::parse(to_string(*this)); }

Size Size::divide(const Size& a, const Size& b) {
  DETC_ASSERT(b.high() > 0);
  const auto [whole, rest] = divide_polynomials(a, b);
  if (rest == 0) return whole;
  if (b.is_fixed()) return whole + fixed_quotient(rest, b.fixed());
  // The divisor counts as at least 1.
  if (surely(rest >= 0) && surely(rest < b)) return whole;
  if (surely(rest < 0) && (surely(rest >= -1) || surely(rest >= -b))) return whole - 1;
  if (surely(a >= 0) && surely(a < b)) return 0;
  // In this form, a quotient that is rounded up is bounded by its dividend.
  if (whole == 1 && rest.low() >= -1) return quotient_factor(rest, b) + 1;
  return quotient_factor(a, b);
}

Size min(const Size& a, const Size& b) { return extreme(Kind::Min, a, b); }
Size max(const Size& a, const Size& b) { return extreme(Kind::Max, a, b); }

std::optional<Size> exact_quotient(const Size& a, const Size& b) {
  if (b == 0) return std::nullopt;
  if (a.is_fixed() && b.is_fixed()) {
    return a.fixed() % b.fixed() == 0 ? std::optional<Size>(a.fixed() / b.fixed()) : std::nullopt;
  }
  const auto [quotient, rest] = divide_polynomials(a, b);
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

int64_t fixed_factor(const Size& size) {
  int64_t factor = std::abs(size.constant_term());
  if (size.is_fixed()) return factor;
  for (const Monomial& each : size.other_terms()->monomials) {
    factor = std::gcd(factor, each.coefficient);
  }
  return factor;
}

Size gcd(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return max(a + b, -(a + b));
  const int64_t number = std::gcd(fixed_factor(a), fixed_factor(b));
  if (a.is_fixed() || b.is_fixed()) return number;
  std::vector<Monomial> all = monomials_of(a);
  std::ranges::move(monomials_of(b), std::back_inserter(all));
  const Size x = primitive_part(a), y = primitive_part(b);
  const Size common = common_factors(all) * (divides(x, y) ? x : divides(y, x) ? y : 1) * number;
  return common.low() >= 0 ? common : common.high() <= 0 ? -common : number;
}

std::string to_string(const Size& size) {
  if (size.is_fixed()) return to_string(size.fixed());
  std::vector<Monomial> monomials = monomials_of(size);
  const auto added = std::ranges::find_if(monomials, [](auto& m) { return m.coefficient > 0; });
  if (added != monomials.end()) std::rotate(monomials.begin(), added, added + 1);
  std::string text;
  for (const auto& [factors, coefficient] : monomials) {
    const bool negated = text.empty() && coefficient < 0;
    text += negated ? "-" : text.empty() ? "" : coefficient < 0 ? " - " : " + ";
    const bool numbered = std::abs(coefficient) != 1 || factors.empty();
    std::vector<std::string> parts;
    if (numbered) parts.push_back(to_string(std::abs(coefficient)));
    for (const FactorPtr& factor : factors) {
      parts.push_back(factor_text(*factor, negated || numbered || factors.size() > 1));
    }
    text += join(parts, "*");
  }
  return text;
}

Size Condition::indicator() const {
  if (is_equality) return (left <= right).indicator() * (right <= left).indicator();
  if (surely(*this)) return 1;
  if (!maybe(*this)) return 0;
  // One form, with no term on both sides and no common divisor.
  const Size margin = right - left;
  const Size reduced =
      divide_polynomials(margin, fixed_factor(margin - margin.constant_term())).quotient;
  std::vector<Monomial> added = monomials_of(reduced);
  std::erase_if(added, [](const Monomial& monomial) { return monomial.coefficient < 0; });
  const Size above = sum_of(std::move(added));
  return size_of_factor({.kind = Kind::AtMost, .a = above - reduced, .b = above, .high = 1});
}

Formula Condition::formula() const {
  return Formula::parse(cat(left, is_equality ? " == " : " <= ", right));
}

Condition operator!(const Condition& condition) {
  return condition.is_equality ? condition.indicator() <= 0 : condition.right < condition.left;
}

}  // namespace detc
