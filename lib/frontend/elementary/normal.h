#pragma once

#include "frontend/elementary/logarithm.h"

namespace detc::math {

/// The standard normal variate of a random word, on an `f32` machine. The top bit is the sign. The
/// other 31 bits m pick the z that a share c = (m + 1/2) / 2^31 of all magnitudes lie below.
template <class M>
Real<M> normal(Bits<M> word) {
  constexpr uint32_t kMagnitude = ~M::kSignMask;
  const auto share = [](Bits<M> m) { return M::fma(M::from_integer(m), 0x1p-31F, 0x1p-32F); };
  const Real<M> inside = share(word & kMagnitude);
  // 1 - c comes from the integer, since c itself rounds to 1 in the tail.
  const Real<M> outside = share(~word & kMagnitude);
  const Decomposed<M> parts =
      decompose_normal<M>(M::fma(outside, inside, outside), kThreeQuarters<M>);
  const Real<M> radius = M::sqrt(3 - log_of_parts<M>(parts.significand - 1, parts.exponent));
  const Real<M> magnitude = inside * horner<M>(radius - 3, NormalCoefficients::kQuantile);
  return M::from_bits(M::bits(magnitude) | (word & M::kSignMask));
}

}  // namespace detc::math
