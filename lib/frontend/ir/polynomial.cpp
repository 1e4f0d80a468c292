#include "frontend/ir/polynomial.h"

#include <algorithm>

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
  for (const Monomial& monomial : monomials_of(size)) {
    for (const FactorPtr& factor : monomial.factors) depth = std::max(depth, factor->depth);
  }
  return depth;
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
  if (merged.empty()) return constant;
  if (merged.size() > kMaxMonomials) refuse_complexity();
  const auto terms = std::make_shared<Polynomial>();
  terms->monomials = std::move(merged);
  return {constant, terms};
}

Size size_of_factor(Factor factor) {
  if (factor.low == factor.high && std::abs(factor.low) < kLargestBound) return factor.low;
  if (factor.kind != Factor::Kind::Dim) {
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
  std::vector<Monomial> all = monomials_of(a);
  std::ranges::move(monomials_of(b), std::back_inserter(all));
  return sum_of(std::move(all));
}

Size Size::multiply(const Size& a, const Size& b) {
  if (a == 1) return b;
  if (b == 1) return a;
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
