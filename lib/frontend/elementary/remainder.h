#pragma once

#include "frontend/elementary/format.h"

// C's fmod, which is always exact.
namespace detc::math {

/// For positive a and b whose rounded `quotient` is below kUnitSpaced. Rounding can only have
/// lifted it to the next integer, and both candidates for the remainder are floats.
template <class M>
Real<M> short_remainder(Real<M> a, Real<M> b, Real<M> quotient) {
  const Real<M> rest = M::fma(-M::trunc(quotient), b, a);
  return M::select(rest < 0, rest + b, rest);
}

/// Long division of positive finite numbers, almost a significand of the quotient at a time.
template <class M>
Real<M> long_remainder(Real<M> a, Real<M> b) {
  const Real<M> normal = b * M::select(b < M::kLeastNormal, M::kUnitSpaced, 1);
  const Bits<M> fraction = M::bits(normal) & M::kFractionMask;
  const auto step = [&](Real<M> rest) {
    const Real<M> aligned = M::from_bits((M::bits(rest) & M::kExponentMask) | fraction);
    const Real<M> multiple = at_least<M>(aligned * (2 / M::kUnitSpaced), b);
    return short_remainder<M>(rest, multiple, rest / multiple);
  };
  return M::iterate(a, [&](Real<M> rest) { return rest >= b; }, step);
}

template <class M>
Real<M> rem(Real<M> x, Real<M> y) {
  const Real<M> a = M::abs(x);
  const Real<M> b = M::abs(y);
  const Real<M> quotient = a / b;
  // An infinite a or a zero b makes NaN here. An infinite b would too, and must not.
  const Real<M> usual = M::select(a < b, a, short_remainder<M>(a, b, quotient));
  const auto is_long = M::both(quotient >= M::kUnitSpaced, M::both(a < M::kInfinity, b > 0));
  return M::copysign(M::unless_rare(usual, is_long, "long_rem", long_remainder<M>, a, b), x);
}

}  // namespace detc::math
