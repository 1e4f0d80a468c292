#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "frontend/elementary/coefficients.h"

// The elementary functions are templates over a machine `M`, which either computes (`Host`, in
// host_machine.h, where the vocabulary is listed) or emits code. Every operation in them is exact
// or correctly rounded, so all machines agree on every bit but those of a NaN.
namespace detc::math {

template <class M>
using Real = typename M::Real;
template <class M>
using Bits = typename M::Bits;

/// The layout and the constants of `float` or `double`.
template <class F>
struct Format : Coefficients<F> {
  using Float = F;
  using Word = std::conditional_t<sizeof(F) == 4, uint32_t, uint64_t>;

  static constexpr int kWidth = 8 * sizeof(F);
  static constexpr int kFractionBits = std::numeric_limits<F>::digits - 1;
  static constexpr int kBias = std::numeric_limits<F>::max_exponent - 1;
  static constexpr Word kSignMask = Word{1} << (kWidth - 1);
  static constexpr Word kFractionMask = (Word{1} << kFractionBits) - 1;
  static constexpr Word kExponentMask = ~(kSignMask | kFractionMask);

  static constexpr F kHalf = 0.5;
  static constexpr F kInfinity = std::numeric_limits<F>::infinity();
  static constexpr F kNan = std::numeric_limits<F>::quiet_NaN();
  static constexpr F kLeastNormal = std::numeric_limits<F>::min();
  /// From here to twice this, floats are one apart.
  static constexpr F kUnitSpaced = F(Word{1} << kFractionBits);
  /// Adding this rounds a small number to an integer, and leaves that in the sum's low bits.
  static constexpr F kShifter = kUnitSpaced + kUnitSpaced / 2;

  static constexpr Word word(F value) { return std::bit_cast<Word>(value); }
};

template <class M>
Real<M> horner(Real<M> x, std::span<const typename M::Float> coefficients) {
  Real<M> sum = coefficients.back();
#pragma GCC unroll 32
  for (size_t i = coefficients.size() - 1; i > 0; --i) sum = M::fma(sum, x, coefficients[i - 1]);
  return sum;
}

// These two keep a NaN, and are one instruction on x86, which IEEE's minimum and maximum are not.

template <class M>
Real<M> at_most(Real<M> x, Real<M> limit) {
  return M::select(x > limit, limit, x);
}

template <class M>
Real<M> at_least(Real<M> x, Real<M> limit) {
  return M::select(x < limit, limit, x);
}

/// An integer below 2^kFractionBits as a float. AVX2 cannot convert 64-bit integers.
template <class M>
Real<M> small_integer(Bits<M> n) {
  return M::from_bits(n | M::word(M::kUnitSpaced)) - M::kUnitSpaced;
}

/// A number with more precision than one float has: `high + low`.
template <class M>
struct Wide {
  Real<M> high;
  Real<M> low;
};

/// Exact if a is 0, or has at least b's exponent.
template <class M>
Wide<M> exact_sum(Real<M> a, Real<M> b) {
  const Real<M> sum = a + b;
  return {sum, (a - sum) + b};
}

template <class M>
Wide<M> exact_product(Real<M> a, Real<M> b) {
  const Real<M> product = a * b;
  return {product, M::fma(a, b, -product)};
}

}  // namespace detc::math
