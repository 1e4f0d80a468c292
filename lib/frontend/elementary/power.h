#pragma once

#include "frontend/elementary/exponential.h"
#include "frontend/elementary/format.h"
#include "frontend/elementary/logarithm.h"

// pow(x, y) = e^(y log |x|). The logarithm's error is multiplied by hundreds, so it is carried as
// a pair of floats. `f32` never goes through `f64`, which most GPUs run slowly.
namespace detc::math {

/// 2 (m - 1) / (m + 1), for m near 1.
template <class M>
Wide<M> atanh_argument(Real<M> m) {
  const Real<M> f = m - 1;
  const Real<M> ratio = 2 / (m + 1);
  const Real<M> u = f * ratio;
  return {u, M::fma(u * -M::kHalf, f, f - u) * ratio};
}

/// 2 atanh(u/2) - u.high.
template <class M>
Wide<M> atanh_excess(const Wide<M>& u) {
  const Wide<M> square = exact_product<M>(u.high, u.high);
  const Real<M> z = square.high;
  const Wide<M> cube = exact_product<M>(u.high, z);
  const Wide<M> series =
      exact_sum<M>(M::kTwelfth[0], M::fma(z, horner<M>(z, M::kAtanh), M::kTwelfth[1]));
  const Wide<M> excess = exact_product<M>(cube.high, series.high);
  constexpr typename M::Float kDerivative[] = {1, 0.25, 0.0625};
  Real<M> low = M::fma(cube.high, series.low, excess.low);
  low = M::fma(M::fma(u.high, square.low, cube.low), series.high, low);
  return {excess.high, M::fma(u.low, horner<M>(z, kDerivative), low)};
}

/// For a positive finite x.
template <class M>
Wide<M> wide_log(Real<M> x) {
  const Decomposed<M> parts = decompose<M>(x, M::kSqrtHalf);
  const Wide<M> u = atanh_argument<M>(parts.significand);
  const Wide<M> excess = atanh_excess<M>(u);
  const Wide<M> leading = exact_sum<M>(parts.exponent * M::kShortLn2[0], u.high);
  const Wide<M> total = exact_sum<M>(leading.high, excess.high);
  return {total.high,
          M::fma(parts.exponent, M::kShortLn2[1], leading.low + total.low + excess.low)};
}

/// Errs by under half a ULP before its last rounding, so a power that is a float comes out exact.
template <class M>
Real<M> exp_of_wide(const Wide<M>& x) {
  const Real<M> high = at_least<M>(at_most<M>(x.high, kExpTop<M>), kExpBottom<M>);
  const Real<M> low = M::select(high == x.high, x.low, 0);
  const Exponent<M> exponent = nearest_exponent<M>(high, M::kLog2E, 2 * M::kBias);
  const Real<M> r_high = M::fma(exponent.n, -M::kLn2[0], high);
  const Real<M> r_low = M::fma(exponent.n, -M::kLn2[1], low);
  const Real<M> r = r_high + r_low;
  const Wide<M> leading = exact_sum<M>(1, r_high);
  const Real<M> rest = M::fma(r * r, horner<M>(r, M::kExp), r_low + leading.low);
  return scaled<M>(leading.high + rest, exponent);
}

/// |x|^y, unless y is zero or NaN.
template <class M>
Real<M> power_of_magnitude(Real<M> x, Real<M> y) {
  // Any base but 1 has overflowed or vanished by this exponent, and 1 must not meet infinity.
  constexpr typename M::Float kHuge = M::kUnitSpaced * M::kUnitSpaced;
  y = at_least<M>(at_most<M>(y, kHuge), -kHuge);
  const Wide<M> log = wide_log<M>(M::abs(x));
  const Wide<M> product = exact_product<M>(y, with_log_limits<M>(log.high, M::abs(x)));
  return exp_of_wide<M>({product.high, M::fma(y, log.low, product.low)});
}

template <class M>
Real<M> pow(Real<M> x, Real<M> y) {
  const Real<M> whole = M::trunc(y);
  const Real<M> half = whole * M::kHalf;
  const auto odd = M::both(whole == y, M::trunc(half) != half);
  const auto imaginary = M::both(whole != y, M::both(x<0, x> - M::kInfinity));
  Real<M> result = power_of_magnitude<M>(x, y);
  result = M::select(odd, M::copysign(result, x), result);
  result = M::select(imaginary, M::kNan, result);
  result = M::select(M::either(y == 0, x == 1), 1, result);
  return M::select(y == 2, x * x, M::select(y == 3, x * x * x, result));
}

}  // namespace detc::math
