// Bounds of sizes, which are how conditions are proved. Plain interval arithmetic forgets that the
// two `n` in `n - 8 * (n / 8)` are one number. So factors are replaced, the outermost first, by
// polynomials that bound them, and the terms that cancel do so before any interval is taken.

#include <algorithm>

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
  Wide sum = 0;
  for (const Monomial& monomial : monomials_of(size)) {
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
  const auto [weight, rest] = divide_polynomials(size, sum_of({{{outermost}}}));
  return {outermost, weight, rest};
}

class Prover {
 public:
  int64_t low(const Size& size) {
    const int64_t plain = interval_low(size);
    if (size.is_fixed() || has_one_sign(size) || --steps_ < 0) return plain;
    try {
      return std::max(plain, low(isolate_outermost(size)));
    } catch (const Error&) {
      return plain;  // A replacement was too large to write down.
    }
  }

 private:
  int64_t low(const Isolated& size) {
    const Factor& factor = *size.factor;
    const bool rises = low(size.weight) >= 0;
    const bool falls = !rises && low(-size.weight) >= 0;
    const auto with = [&](const Size& value) { return low(value * size.weight + size.rest); };
    int64_t best = -kLargestBound;
    if (factor.kind == Factor::Kind::Quotient) {
      if (rises || falls) best = low_by_quotient(size, rises);
    } else if (factor.kind != Factor::Kind::Dim) {
      // It is one of its operands, and where it lies on the right side of both, either will do.
      const int64_t first = with(factor.a), second = with(factor.b);
      const bool either = factor.kind == Factor::Kind::Min ? falls : rises;
      best = either ? std::max(first, second) : std::min(first, second);
    }
    if (factor.low <= -kLargestBound || factor.high >= kLargestBound) return best;
    if (rises || falls) return std::max(best, with(rises ? factor.low : factor.high));
    const int64_t first = with(factor.low), second = with(factor.high);
    return std::max(best, std::min(first, second));
  }

  /// b * (a / b) lies from a - b + 1 to a.
  int64_t low_by_quotient(const Isolated& size, bool rises) {
    const Size &a = size.factor->a, &b = size.factor->b;
    const Size multiple = rises ? a - b + 1 : a;
    if (b.is_fixed()) {
      const int64_t scaled = low(multiple * size.weight + size.rest * b);
      return scaled <= -kLargestBound ? scaled : -floor_div(-scaled, b.fixed());
    }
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
  const Size margin = right - left;
  return interval_low(margin) >= 0 || Prover().low(margin) >= 0;
}

bool maybe(const Condition& condition) {
  const auto& [left, right, is_equality] = condition;
  if (left.is_fixed() && right.is_fixed()) return surely(condition);
  return !surely(right < left) && !(is_equality && surely(left < right));
}

}  // namespace detc
