#include "frontend/ir/polynomial.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace detc {
namespace {

/// Keeps the cost of the algebra in proportion to the graph.
constexpr size_t kMaxMonomials = 256;
constexpr int kMaxDepth = 24;

[[noreturn]] void refuse_overflow() { fail("a size is too large"); }
[[noreturn]] void refuse_complexity() {
  fail("a size is too complex a formula of the ranges: list sizes in place of a range");
}

int64_t checked_sum(int64_t a, int64_t b) {
  return __builtin_add_overflow(a, b, &a) ? (refuse_overflow(), 0) : a;
}
int64_t checked_product(int64_t a, int64_t b) {
  return __builtin_mul_overflow(a, b, &a) ? (refuse_overflow(), 0) : a;
}

bool comes_before(const FactorPtr& a, const FactorPtr& b) { return std::is_lt(compare(*a, *b)); }

int depth_of(const Size& size) {
  int depth = 0;
  if (size.is_fixed()) return depth;
  for (const Monomial& monomial : size.other_terms()->monomials) {
    depth = std::max(depth, monomial.factors.back()->depth);
  }
  return depth;
}

double factor_value(Factor::Kind kind, double a, double b) {
  switch (kind) {
    case Factor::Kind::Quotient: return std::floor(a / std::max(b, 1.0));
    case Factor::Kind::Min: return std::min(a, b);
    case Factor::Kind::Max: return std::max(a, b);
    default: return a <= b ? 1 : 0;
  }
}

/// For monomials that are as a `Polynomial` has them, but may be none.
Size from_sorted(std::vector<Monomial> monomials, int64_t constant) {
  if (monomials.empty()) return constant;
  if (monomials.size() > kMaxMonomials) refuse_complexity();
  const auto terms = std::make_shared<Polynomial>();
  terms->monomials = std::move(monomials);
  return {constant, terms};
}

Size scaled(const Size& size, int64_t number) {
  if (number == 1) return size;
  if (number == 0 || size.is_fixed()) return checked_product(size.constant_term(), number);
  std::vector<Monomial> monomials = size.other_terms()->monomials;
  for (Monomial& each : monomials) each.coefficient = checked_product(each.coefficient, number);
  return from_sorted(std::move(monomials), checked_product(size.constant_term(), number));
}

}  // namespace

std::strong_ordering compare(const Factor& a, const Factor& b) {
  if (&a == &b) return std::strong_ordering::equal;
  const auto order = std::tie(a.depth, a.kind, a.name) <=> std::tie(b.depth, b.kind, b.name);
  if (std::is_neq(order)) return order;
  const auto first = compare(a.a, b.a);
  return std::is_neq(first) ? first : compare(a.b, b.b);
}

std::strong_ordering compare_factors(const Monomial& a, const Monomial& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() <=> b.factors.size();
  return std::lexicographical_compare_three_way(
      b.factors.begin(), b.factors.end(), a.factors.begin(), a.factors.end(),
      [](const FactorPtr& x, const FactorPtr& y) { return compare(*x, *y); });
}

std::vector<Monomial> monomials_of(const Size& size) {
  std::vector<Monomial> monomials;
  if (!size.is_fixed()) monomials = size.other_terms()->monomials;
  if (size.constant_term() != 0) monomials.push_back({{}, size.constant_term()});
  return monomials;
}

Size sum_of(std::vector<Monomial> monomials) {
  std::ranges::sort(monomials, [](const Monomial& a, const Monomial& b) {
    return std::is_gt(compare_factors(a, b));
  });
  std::vector<Monomial> merged;
  int64_t constant = 0;
  for (Monomial& monomial : monomials) {
    if (monomial.factors.empty()) {
      constant = checked_sum(constant, monomial.coefficient);
    } else if (!merged.empty() && std::is_eq(compare_factors(merged.back(), monomial))) {
      merged.back().coefficient = checked_sum(merged.back().coefficient, monomial.coefficient);
    } else {
      merged.push_back(std::move(monomial));
    }
  }
  std::erase_if(merged, [](const Monomial& monomial) { return monomial.coefficient == 0; });
  return from_sorted(std::move(merged), constant);
}

Corners corners_of(const Size& size) {
  Corners sums = {double(size.constant_term()), double(size.constant_term())};
  if (size.is_fixed()) return sums;
  for (const Monomial& monomial : size.other_terms()->monomials) {
    for (size_t corner = 0; corner < sums.size(); ++corner) {
      auto term = double(monomial.coefficient);
      for (const FactorPtr& factor : monomial.factors) term *= factor->corners[corner];
      sums[corner] += term;
    }
  }
  return sums;
}

Size size_of_factor(Factor factor) {
  if (factor.low == factor.high && std::abs(factor.low) < kLargestBound) return factor.low;
  if (factor.kind == Factor::Kind::Dim) {
    factor.corners = {double(factor.low), double(factor.high)};
  } else {
    const Corners a = corners_of(factor.a), b = corners_of(factor.b);
    factor.corners = {factor_value(factor.kind, a[0], b[0]), factor_value(factor.kind, a[1], b[1])};
    factor.depth = 1 + std::max(depth_of(factor.a), depth_of(factor.b));
    if (factor.depth > kMaxDepth) refuse_complexity();
  }
  return sum_of({{{std::make_shared<const Factor>(std::move(factor))}}});
}

std::optional<std::vector<FactorPtr>> factors_without(const Monomial& a, const Monomial& b) {
  std::vector<FactorPtr> left;
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(left), comes_before);
  if (left.size() + b.factors.size() != a.factors.size()) return std::nullopt;
  return left;
}

SizeDivision divide_polynomials(const Size& dividend, const Size& divisor) {
  if (divisor.is_fixed()) {
    std::vector<Monomial> whole = monomials_of(dividend);
    for (Monomial& each : whole) each.coefficient = floor_div(each.coefficient, divisor.fixed());
    const Size quotient = sum_of(std::move(whole));
    return {quotient, dividend - quotient * divisor};
  }
  const Monomial& leading = divisor.other_terms()->monomials[0];
  SizeDivision result;
  Size left = dividend;
  while (!left.is_fixed()) {
    const Monomial first = left.other_terms()->monomials[0];
    auto factors = factors_without(first, leading);
    if (factors && first.coefficient % leading.coefficient == 0) {
      const Size part = sum_of({{*std::move(factors), first.coefficient / leading.coefficient}});
      result.quotient += part;
      left -= part * divisor;
    } else {
      const Size part = sum_of({first});
      result.rest += part;
      left -= part;
    }
  }
  result.rest += left;
  return result;
}

Size Size::add(const Size& a, const Size& b) {
  if (a.is_fixed() || b.is_fixed()) {
    return {checked_sum(a.constant_, b.constant_), a.is_fixed() ? b.terms_ : a.terms_};
  }
  const std::vector<Monomial>& left = a.terms_->monomials;
  std::vector<Monomial> sum;
  sum.reserve(left.size() + b.terms_->monomials.size());
  auto next = left.begin();
  for (const Monomial& right : b.terms_->monomials) {
    while (next != left.end() && std::is_gt(compare_factors(*next, right))) sum.push_back(*next++);
    const bool matches = next != left.end() && std::is_eq(compare_factors(*next, right));
    const int64_t coefficient = checked_sum(right.coefficient, matches ? next++->coefficient : 0);
    if (coefficient != 0) sum.push_back({right.factors, coefficient});
  }
  sum.insert(sum.end(), next, left.end());
  return from_sorted(std::move(sum), checked_sum(a.constant_, b.constant_));
}

Size Size::multiply(const Size& a, const Size& b) {
  if (a.is_fixed()) return scaled(b, a.constant_);
  if (b.is_fixed()) return scaled(a, b.constant_);
  std::vector<Monomial> products;
  const std::vector<Monomial> right = monomials_of(b);
  for (const Monomial& x : monomials_of(a)) {
    for (const Monomial& y : right) {
      Monomial& product = products.emplace_back();
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors), comes_before);
      product.coefficient = checked_product(x.coefficient, y.coefficient);
    }
  }
  return sum_of(std::move(products));
}

std::strong_ordering Size::compare_terms(const Size& a, const Size& b) {
  if (a.is_fixed() || b.is_fixed()) return b.is_fixed() <=> a.is_fixed();
  const std::vector<Monomial>& left = a.terms_->monomials;
  const std::vector<Monomial>& right = b.terms_->monomials;
  const auto order = std::lexicographical_compare_three_way(
      left.begin(), left.end(), right.begin(), right.end(),
      [](const Monomial& x, const Monomial& y) {
        const auto by_factors = compare_factors(x, y);
        return std::is_neq(by_factors) ? by_factors : x.coefficient <=> y.coefficient;
      });
  return std::is_neq(order) ? order : a.constant_ <=> b.constant_;
}

}  // namespace detc
