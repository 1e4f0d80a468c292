#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "frontend/elementary/format.h"

namespace detc::math {

/// The machine that computes with the host's scalars. Besides these members, a machine's values
/// have C++'s arithmetic, bitwise and comparison operators, and can be made from plain numbers.
template <class F>
struct Host : Format<F> {
  using Real = F;
  using Bits = typename Format<F>::Word;
  using Mask = bool;
  using Double = Host<double>;

  static Real fma(Real a, Real b, Real c) { return std::fma(a, b, c); }
  static Real sqrt(Real x) { return std::sqrt(x); }
  static Real trunc(Real x) { return std::trunc(x); }
  static Real abs(Real x) { return std::fabs(x); }
  static Real copysign(Real magnitude, Real sign) { return std::copysign(magnitude, sign); }
  static Real select(Mask condition, Real a, Real b) { return condition ? a : b; }
  static Mask both(Mask a, Mask b) { return a && b; }
  static Mask either(Mask a, Mask b) { return a || b; }

  static Bits bits(Real x) { return std::bit_cast<Bits>(x); }
  static Real from_bits(Bits bits) { return std::bit_cast<Real>(bits); }
  /// Rounds an integer whose top bit is clear.
  static Real from_integer(Bits n) { return static_cast<Real>(n); }
  static double to_double(Real x) { return static_cast<double>(x); }
  static Real from_double(double x) { return static_cast<Real>(x); }
  static Bits two_over_pi_word(Bits index) { return kTwoOverPiBits[index]; }

  /// `usual`, or `cold(arguments...)` in each element where `rare` holds. `name` identifies `cold`,
  /// which is given scalars.
  template <class Cold, class... Reals>
  static Real unless_rare(Real usual, Mask rare, const char* /*name*/, Cold cold,
                          Reals... arguments) {
    return rare ? cold(arguments...) : usual;
  }

  /// Applies `step` to `x` for as long as `condition(x)`. Only in a cold path.
  template <class Condition, class Step>
  static Real iterate(Real x, Condition condition, Step step) {
    while (condition(x)) x = step(x);
    return x;
  }
};

}  // namespace detc::math
