#pragma once

#include "frontend/elementary/format.h"

namespace detc::math {

/// significand * 2^exponent.
template <class M>
struct Decomposed {
  Real<M> significand;
  Real<M> exponent;
};

/// Splits a positive normal number, with the significand in [least, 2 * least). `least` is between
/// 1/2 and 1. The exponent is lowered by as much as `offset` exceeds its default.
template <class M>
Decomposed<M> decompose_normal(Real<M> x, typename M::Float least,
                               Real<M> offset = M::kUnitSpaced + M::kBias) {
  const Bits<M> moved = M::bits(x) + (M::word(1) - M::word(least));
  return {M::from_bits((moved & M::kFractionMask) + M::word(least)),
          M::from_bits((moved >> M::kFractionBits) | M::word(M::kUnitSpaced)) - offset};
}

/// Likewise for a positive finite number, subnormal or not.
template <class M>
Decomposed<M> decompose(Real<M> x, typename M::Float least) {
  const auto subnormal = x < M::kLeastNormal;
  const Real<M> normal = x * M::select(subnormal, M::kUnitSpaced, 1);
  const Real<M> offset = M::select(subnormal, M::kUnitSpaced + (M::kBias + M::kFractionBits),
                                   M::kUnitSpaced + M::kBias);
  return decompose_normal<M>(normal, least, offset);
}

/// The least significand for `log_of_parts`.
template <class M>
constexpr typename M::Float kThreeQuarters = 0.75;

/// log((1 + f) * 2^exponent).
template <class M>
Real<M> log_of_parts(Real<M> f, Real<M> exponent) {
  return M::fma(exponent, M::kLn2[0], M::fma(f * f, horner<M>(f, M::kLog), f));
}

/// `usual` if x is positive and finite, else what log(x) is.
template <class M>
Real<M> with_log_limits(Real<M> usual, Real<M> x) {
  const Real<M> outside = M::select(x == 0, -M::kInfinity, M::kNan);
  return M::select(x > 0, M::select(x == M::kInfinity, x, usual), outside);
}

template <class M>
Real<M> log(Real<M> x) {
  const Decomposed<M> parts = decompose<M>(x, kThreeQuarters<M>);
  return with_log_limits<M>(log_of_parts<M>(parts.significand - 1, parts.exponent), x);
}

/// The rounded 1 + x gives only the exponent k. Then f = x * 2^-k + (2^-k - 1) keeps x's low bits.
template <class M>
Real<M> log1p(Real<M> x) {
  const Real<M> sum = x + 1;
  const Bits<M> biased =
      (M::bits(sum) + (M::word(1) - M::word(kThreeQuarters<M>))) & M::kExponentMask;
  const Bits<M> shift = biased - M::word(1);
  // 2^-k itself can be subnormal.
  const Real<M> four_scales = M::from_bits(M::word(4) - shift);
  const Real<M> f = M::from_bits(M::bits(x) - shift) + M::fma(four_scales, M::kHalf / 2, -1);
  const Real<M> k = small_integer<M>(biased >> M::kFractionBits) - M::kBias;
  return M::copysign(with_log_limits<M>(log_of_parts<M>(f, k), sum), x);
}

}  // namespace detc::math
