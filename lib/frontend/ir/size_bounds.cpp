// Bounds of sizes, which are how conditions are proved. Plain interval arithmetic forgets that the
// two `n` in `n - 8 * (n / 8)` are one number. So factors are replaced, the outermost first, by
// polynomials that bound them, and the terms that cancel do so before any interval is taken.

#include <algorithm>
#include <cmath>

#include "frontend/ir/polynomial.h"
#include "support/error.h"

namespace detc {
namespace {

using Wide = __int128;

int64_t saturated(Wide number) {
  return int64_t(std::clamp<Wide>(number, -kLargestBound, kLargestBound));
}

struct Interval {
  Wide low, high;
};

Interval interval_of(const Monomial& monomial) {
  Interval result{monomial.coefficient, monomial.coefficient};
  for (const FactorPtr& factor : monomial.factors) {
    const auto [low, high] = std::minmax({result.low * factor->low, result.low * factor->high,
                                          result.high * factor->low, result.high * factor->high});
    result = {saturated(low), saturated(high)};
  }
  return result;
}

int64_t interval_low(const Size& size) {
  if (size.is_fixed()) return size.fixed();
  Wide sum = size.constant_term();
  for (const Monomial& monomial : size.other_terms()->monomials) {
    const Wide low = interval_of(monomial).low;
    if (low <= -kLargestBound) return -kLargestBound;
    sum += low;
  }
  return saturated(sum);
}

/// Whether all terms move the same way, so that none can cancel another.
bool has_one_sign(const Size& size) {
  const std::vector<Monomial>& monomials = size.other_terms()->monomials;
  return std::ranges::all_of(monomials, [&](const Monomial& monomial) {
    return (monomial.coefficient > 0) == (monomials[0].coefficient > 0) &&
           std::ranges::all_of(monomial.factors, [](const FactorPtr& f) { return f->low >= 0; });
  });
}

/// size = factor * weight + rest.
struct Isolated {
  FactorPtr factor;
  Size weight, rest;
};

Isolated isolate_outermost(const Size& size) {
  FactorPtr outermost;
  for (const Monomial& monomial : size.other_terms()->monomials) {
    const FactorPtr& last = monomial.factors.back();
    if (outermost == nullptr || std::is_gt(compare(*last, *outermost))) outermost = last;
  }
  std::vector<Monomial> weight, rest;
  for (Monomial& monomial : monomials_of(size)) {
    const bool has =
        !monomial.factors.empty() && std::is_eq(compare(*monomial.factors.back(), *outermost));
    if (has) monomial.factors.pop_back();
    (has ? weight : rest).push_back(std::move(monomial));
  }
  return {outermost, sum_of(std::move(weight)), sum_of(std::move(rest))};
}

/// What a quotient by a fixed divisor leaves, as a dimension of its own. No graph's has its name.
Size remainder_of(const Factor& quotient) {
  const int64_t divisor = quotient.b.fixed();
  Factor rest{.name = cat('\0', quotient.a, '%', divisor), .high = divisor - 1};
  const Corners whole = corners_of(quotient.a);
  for (size_t i = 0; i < whole.size(); ++i) {
    rest.corners[i] = whole[i] - quotient.corners[i] * double(divisor);
  }
  return sum_of({{{std::make_shared<const Factor>(std::move(rest))}}});
}

class Prover {
 public:
  /// A lower bound. The search ends once it has one of `enough`.
  int64_t low(const Size& size, double enough = INFINITY) {
    const int64_t plain = interval_low(size);
    enough = std::min(enough, std::ranges::min(corners_of(size)));
    if (size.is_fixed() || double(plain) >= enough || has_one_sign(size) || --steps_ < 0)
      return plain;
    try {
      return std::max(plain, low(isolate_outermost(size), enough));
    } catch (const Error&) {
      return plain;  // A replacement was too large to write down.
    }
  }

  bool is_never_negative(const Size& size) {
    return std::ranges::min(corners_of(size)) >= 0 && low(size, 0) >= 0;
  }

 private:
  int64_t low(const Isolated& size, double enough) {
    const Factor& factor = *size.factor;
    const bool rises = is_never_negative(size.weight);
    const bool falls = !rises && is_never_negative(-size.weight);
    const auto with = [&](const Size& value) {
      return low(value * size.weight + size.rest, enough);
    };
    int64_t best = -kLargestBound;
    if (factor.kind == Factor::Kind::Quotient && (rises || falls)) {
      best = low_by_quotient(size, rises);
    } else if (factor.kind == Factor::Kind::Quotient && factor.b.is_fixed()) {
      best = low_by_multiple(size, factor.a - remainder_of(factor));
    } else if (factor.kind == Factor::Kind::Min || factor.kind == Factor::Kind::Max) {
      // It is one of its operands, and where it lies on the right side of both, either will do.
      const bool either = factor.kind == Factor::Kind::Min ? falls : rises;
      best = with(factor.a);
      if (!either || double(best) < enough) {
        best = either ? std::max(best, with(factor.b)) : std::min(best, with(factor.b));
      }
    }
    if (double(best) >= enough || factor.low <= -kLargestBound || factor.high >= kLargestBound)
      return best;
    if (rises || falls) return std::max(best, with(rises ? factor.low : factor.high));
    const int64_t first = with(factor.low), second = with(factor.high);
    return std::max(best, std::min(first, second));
  }

  /// With `multiple` in place of b * (a / b), for a fixed b.
  int64_t low_by_multiple(const Isolated& size, const Size& multiple) {
    const int64_t divisor = size.factor->b.fixed();
    const int64_t scaled = low(multiple * size.weight + size.rest * divisor);
    return scaled <= -kLargestBound ? scaled : -floor_div(-scaled, divisor);
  }

  /// b * (a / b) lies from a - b + 1 to a.
  int64_t low_by_quotient(const Isolated& size, bool rises) {
    const Size &a = size.factor->a, &b = size.factor->b;
    const Size multiple = rises ? a - b + 1 : a;
    if (b.is_fixed()) return low_by_multiple(size, multiple);
    if (const auto weight = exact_quotient(size.weight, b); weight && b.low() >= 1) {
      return low(multiple * *weight + size.rest);
    }
    return !rises && a.low() >= 0 ? low(a * size.weight + size.rest) : -kLargestBound;
  }

  int steps_ = 200;
};

const Polynomial& bounded(const std::shared_ptr<const Polynomial>& terms) {
  std::call_once(terms->bounded, [&] {
    const Size size(0, terms);
    terms->low = Prover().low(size);
    terms->high = -Prover().low(-size);
  });
  return *terms;
}

}  // namespace

int64_t Size::lowest() const {
  const int64_t low = bounded(terms_).low;
  return low <= -kLargestBound ? low : saturated(Wide{low} + constant_);
}

int64_t Size::highest() const {
  const int64_t high = bounded(terms_).high;
  return high >= kLargestBound ? high : saturated(Wide{high} + constant_);
}

bool surely(const Condition& condition) {
  const auto& [left, right, is_equality] = condition;
  if (is_equality) return left == right || (surely(left <= right) && surely(right <= left));
  if (left.is_fixed() || right.is_fixed()) {
    return left.high() <= right.low() && (left.is_fixed() || left.high() < kLargestBound) &&
           (right.is_fixed() || right.low() > -kLargestBound);
  }
  const Corners a = corners_of(left), b = corners_of(right);
  constexpr double kExact = 0x1p53;
  if ((a[0] > b[0] && a[0] < kExact) || (a[1] > b[1] && a[1] < kExact)) return false;
  return Prover().low(right - left, 0) >= 0;
}

bool maybe(const Condition& condition) {
  const auto& [left, right, is_equality] = condition;
  if (left.is_fixed() && right.is_fixed()) return surely(condition);
  return !surely(right < left) && !(is_equality && surely(left < right));
}

}  // namespace detc
