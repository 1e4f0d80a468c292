#pragma once

#include "frontend/elementary/format.h"

// exp, and the functions that are built on its reduction: expm1, tanh, sigmoid and erf.
namespace detc::math {

/// The integer n nearest to a product.
template <class M>
struct Exponent {
  Real<M> n;
  Bits<M> biased;  ///< n + bias in the low bits. The high ones are shifted out when it is used.
};

template <class M>
Exponent<M> nearest_exponent(Real<M> a, Real<M> b, int bias) {
  const typename M::Float shifter = M::kShifter + typename M::Float(bias);
  const Real<M> shifted = M::fma(a, b, shifter);
  return {shifted - shifter, M::bits(shifted)};
}

/// 2^(n + bias - kBias), which must be a normal number.
template <class M>
Real<M> power_of_two(const Exponent<M>& exponent) {
  return M::from_bits(exponent.biased << M::kFractionBits);
}

/// x * 2^n rounded once, for x near 1 and an exponent biased by 2 * kBias. Two factors reach the
/// subnormals and infinity. At `kExpBottom` both are zero, so nothing underflows on the way to
/// exp(-inf), which would stall some x86 cores.
template <class M>
Real<M> scaled(Real<M> x, const Exponent<M>& exponent) {
  const Bits<M> half = (exponent.biased << (M::kFractionBits - 1)) & M::kExponentMask;
  const Bits<M> rest = (exponent.biased << M::kFractionBits) - half;
  return x * M::from_bits(half) * M::from_bits(rest);
}

/// The arguments of exp are clamped to these, where it has long been 0 and has just overflowed.
template <class M>
constexpr typename M::Float kExpBottom = -2 * M::kBias * M::kLn2[0];
template <class M>
constexpr typename M::Float kExpTop = (M::kBias + 1 + M::kHalf / 2) * M::kLn2[0];
/// Here e^x - 1 rounds to -1.
template <class M>
constexpr typename M::Float kExpm1Bottom = -(M::kFractionBits + 4) * M::kLn2[0];

/// x - n ln 2. The first step is exact.
template <class M>
Real<M> minus_ln2_times(Real<M> x, Real<M> n) {
  return M::fma(n, -M::kLn2[1], M::fma(n, -M::kLn2[0], x));
}

template <class M>
Real<M> expm1_near_zero(Real<M> r) {
  return M::fma(r * r, horner<M>(r, M::kExp), r);
}

/// For x up to `kExpTop`.
template <class M>
Real<M> exp_below_top(Real<M> x) {
  x = at_least<M>(x, kExpBottom<M>);
  const Exponent<M> exponent = nearest_exponent<M>(x, M::kLog2E, 2 * M::kBias);
  const Real<M> r = minus_ln2_times<M>(x, exponent.n);
  return scaled<M>(M::fma(M::fma(horner<M>(r, M::kExp), r, 1), r, 1), exponent);
}

template <class M>
Real<M> exp(Real<M> x) {
  return exp_below_top<M>(at_most<M>(x, kExpTop<M>));
}

/// 2^n (e^r - 1) + (2^n - 1), formed at half its size so that 2^n stays finite.
template <class M>
Real<M> expm1(Real<M> x) {
  const Real<M> clamped = at_least<M>(at_most<M>(x, kExpTop<M>), kExpm1Bottom<M>);
  const Exponent<M> exponent = nearest_exponent<M>(clamped, M::kLog2E, M::kBias - 1);
  const Real<M> r = minus_ln2_times<M>(clamped, exponent.n);
  const Real<M> scale = power_of_two<M>(exponent);
  const Real<M> half = M::fma(scale, expm1_near_zero<M>(r), scale - M::kHalf);
  // Halving would cost a subnormal its last bit, and the sum loses the sign of a zero.
  return M::select(M::abs(x) < 2 * M::kLeastNormal, x, half + half);
}

/// `copysign` for a magnitude whose sign bit is clear, in one instruction fewer.
template <class M>
Real<M> with_sign_of(Real<M> magnitude, Real<M> x) {
  return M::from_bits(M::bits(magnitude) | (M::bits(x) & M::kSignMask));
}

/// |tanh x| = m / (2 - m), where m = 1 - e^(-2|x|). One part of ln 2 is enough, as the error
/// that grows with n is scaled by 2^n.
template <class M>
Real<M> tanh(Real<M> x) {
  const Real<M> y = at_least<M>(M::abs(x) * -2, kExpm1Bottom<M>);
  const Exponent<M> exponent = nearest_exponent<M>(y, M::kLog2E, M::kBias);
  const Real<M> r = M::fma(exponent.n, -M::kLn2[0], y);
  const Real<M> scale = power_of_two<M>(exponent);
  const Real<M> m = M::fma(-scale, expm1_near_zero<M>(r), 1 - scale);
  return with_sign_of<M>(m / (2 - m), x);
}

template <class M>
Real<M> sigmoid(Real<M> x) {
  const Real<M> small = exp_below_top<M>(-M::abs(x));
  return M::select(x < 0, small, 1) / (small + 1);
}

/// |erf x| = 1 - 2^(a P(a)), where a = |x|: one form for the whole range, which never exceeds 1
/// and grows more accurate towards it, where gelu cancels.
template <class M>
Real<M> erf(Real<M> x) {
  const Real<M> a = at_most<M>(M::abs(x), M::kErfTop);
  const Real<M> slope = horner<M>(a, M::kErf);
  const Exponent<M> exponent = nearest_exponent<M>(a, slope, M::kBias);
  const Real<M> r = M::fma(a, slope, -exponent.n);
  const Real<M> scale = power_of_two<M>(exponent);
  return with_sign_of<M>(M::fma(-(scale * r), horner<M>(r, M::kExp2), 1 - scale), x);
}

}  // namespace detc::math
