#pragma once

#include <cstdint>

#include "frontend/elementary/format.h"

namespace detc::math {

/// quadrant * pi/2 + r, where |r| is at most about pi/4. Only the quadrant's low two bits count.
template <class M>
struct Angle {
  Real<M> r;
  Bits<M> quadrant;
};

/// Up to here three parts of pi/2 are enough.
template <class M>
constexpr typename M::Float kModerateAngle = M::kWidth == 64 ? 0x1p30 : 0x1p17;

/// Cody and Waite's reduction.
template <class M>
Angle<M> reduce_moderate(Real<M> x) {
  const Real<M> shifted = M::fma(x, M::kTwoOverPi, M::kShifter);
  const Real<M> n = shifted - M::kShifter;
  for (const auto part : M::kHalfPi) x = M::fma(n, -part, x);
  return {x, M::bits(shifted)};
}

/// a * b / 2^64, rounded down, for `a` below 2^63.
template <class M>
Bits<M> multiply_high(Bits<M> a, Bits<M> b) {
  constexpr uint64_t kLow = 0xFFFFFFFF;
  const Bits<M> first = (a & kLow) * (b >> 32) + (((a & kLow) * (b & kLow)) >> 32);
  const Bits<M> second = (a >> 32) * (b & kLow) + (first & kLow);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// The 64 bits of `kTwoOverPiBits` that start at bit `first`.
template <class M>
Bits<M> two_over_pi_from(Bits<M> first) {
  const Bits<M> index = first >> 6;
  const Bits<M> shift = first & 63;
  return (M::two_over_pi_word(index) << shift) |
         ((M::two_over_pi_word(index + 1) >> 1) >> (63 - shift));
}

/// Payne and Hanek's reduction, of a finite double above 1. No double is within
/// 2^-62 quadrants of a multiple of pi/2, so 126 bits of the fraction leave enough.
template <class M>
Angle<M> reduce_huge(Real<M> x) {
  const Bits<M> significand = (M::bits(x) & M::kFractionMask) + (M::kFractionMask + 1);
  // The bits of 2/pi before this one add whole turns.
  const Bits<M> first = (M::bits(x) >> 52) - (M::kBias + 52 + 2 - 64);
  const Bits<M> middle_word = two_over_pi_from<M>(first + 64);
  const Bits<M> addend = multiply_high<M>(significand, two_over_pi_from<M>(first + 128));
  const Bits<M> product = significand * middle_word;
  const Bits<M> low = product + addend;
  const Bits<M> carry = (product & ~low) >> 63;  // The addend's top bit is clear.
  // Half a quadrant is added, so that the top two bits are the nearest quadrant.
  const Bits<M> high = significand * two_over_pi_from<M>(first) +
                       multiply_high<M>(significand, middle_word) + carry + (uint64_t{1} << 61);

  constexpr uint64_t kPiece = (uint64_t{1} << 42) - 1;
  const Real<M> coarse = small_integer<M>((high >> 20) & kPiece) * 0x1p-42 - 0.5;
  const Real<M> fine = small_integer<M>(((high << 22) | (low >> 42)) & kPiece) * 0x1p-84;
  const Wide<M> fraction = exact_sum<M>(coarse, fine);
  const Real<M> rest = M::fma(small_integer<M>(low & kPiece), 0x1p-126, fraction.low);
  const Real<M> correction = M::fma(fraction.high, M::kHalfPi[1], rest * M::kHalfPi[0]);
  return {M::fma(fraction.high, M::kHalfPi[0], correction), high >> 62};
}

template <class M>
Real<M> sine_of(Real<M> r, Bits<M> quadrant) {
  const Real<M> z = r * r;
  const Real<M> sine = M::fma(r * z, horner<M>(z, M::kSin), r);
  const Real<M> cosine = M::fma(z, horner<M>(z, M::kCos), 1);
  const Bits<M> magnitude = M::bits(M::select((quadrant & 1) == 0, sine, cosine));
  return M::from_bits(magnitude ^ ((quadrant << (M::kWidth - 2)) & M::kSignMask));
}

/// In `f64` for both dtypes: it is rare enough.
template <class M, int kQuadrants>
Real<M> advanced_sine_of_huge(Real<M> x) {
  using Double = typename M::Double;
  const Angle<Double> angle = reduce_huge<Double>(M::to_double(x));
  return M::from_double(sine_of<Double>(angle.r, angle.quadrant + kQuadrants));
}

/// sin(x + kQuadrants * pi/2), for x that is not negative. Infinity reduces to NaN.
template <class M, int kQuadrants>
Real<M> advanced_sine(Real<M> x) {
  const Angle<M> angle = reduce_moderate<M>(x);
  return M::unless_rare(sine_of<M>(angle.r, angle.quadrant + kQuadrants),
                        M::both(x > kModerateAngle<M>, x < M::kInfinity),
                        kQuadrants == 0 ? "huge_sin" : "huge_cos",
                        advanced_sine_of_huge<M, kQuadrants>, x);
}

template <class M>
Real<M> sin(Real<M> x) {
  return M::from_bits(M::bits(advanced_sine<M, 0>(M::abs(x))) ^ (M::bits(x) & M::kSignMask));
}

template <class M>
Real<M> cos(Real<M> x) {
  return advanced_sine<M, 1>(M::abs(x));
}

}  // namespace detc::math
