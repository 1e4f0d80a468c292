#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "frontend/elementary/format.h"
#include "frontend/elementary/host.h"

// Arguments for the elementary functions. They are made by exact operations from a fixed seed, so
// they are the same on every machine, and hashes of their results can be pinned.
namespace detc::math {

template <class F>
struct Arguments {
  F a;
  F b = 0;
};

template <class F>
std::vector<F> special_values() {
  using Limits = std::numeric_limits<F>;
  std::vector<F> values;
  for (const F x : {F(0),
                    Limits::denorm_min(),
                    3 * Limits::denorm_min(),
                    Limits::min(),
                    F(0.5),
                    F(1),
                    1 - Limits::epsilon() / 2,
                    1 + Limits::epsilon(),
                    F(1.5),
                    F(2),
                    F(3),
                    F(4),
                    F(5),
                    Format<F>::kUnitSpaced - F(0.5),
                    Format<F>::kUnitSpaced + 1,
                    2 * Format<F>::kUnitSpaced,
                    Limits::max(),
                    Limits::infinity(),
                    Limits::quiet_NaN(),
                    std::bit_cast<F>(~Format<F>::kSignMask)}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

/// The floats around the points where a reduction, a range or a path changes.
template <class F>
std::vector<F> boundaries() {
  using K = Format<F>;
  std::vector<F> values;
  const auto add_around = [&](F centre) {
    for (int step = -2; step <= 2; ++step) {
      const F x = std::bit_cast<F>(K::word(centre) + step);
      values.insert(values.end(), {x, -x});
    }
  };
  for (int k = 1; k <= 2 * (K::kBias + K::kFractionBits + 2); ++k) {
    add_around(F(k) * K::kLn2[0] / 2);
    add_around(F(k) * K::kHalfPi[0] / 2);
  }
  for (int exponent = 1 - K::kBias - K::kFractionBits; exponent <= K::kBias; ++exponent) {
    for (const F x : {F(1), F(1.5), K::kHalfPi[0]}) add_around(std::ldexp(x, exponent));
  }
  // The float and the double that are nearest to a multiple of pi/2.
  add_around(sizeof(F) == 4 ? F(16367173 * 0x1p72) : F(std::ldexp(6381956970095103.0, 797)));
  return values;
}

template <class F>
class Sampler {
 public:
  F any() { return std::bit_cast<F>(static_cast<typename Format<F>::Word>(engine_())); }
  int integer(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  /// In [-1, 1].
  F uniform() { return F(static_cast<int64_t>(engine_())) * F(0x1p-63); }
  /// Uniform within a random power of two.
  F scaled(int low, int high) {
    const int exponent = integer(low, high);
    return std::ldexp(uniform(), exponent);
  }

  F mixed() {
    switch (integer(0, 5)) {
      case 0: return any();
      case 1: return scaled(-Format<F>::kFractionBits, 32);
      case 2: return 1 + scaled(-Format<F>::kFractionBits, 0);
      case 3: return scaled(-Format<F>::kFractionBits, 0) - 1;
      case 4: return scaled(4, 10);
      default: return scaled(-1, 3);
    }
  }

  /// An exponent that spreads the powers of `base` over the whole range, and a little beyond.
  F exponent_for(F base) {
    const F y =
        uniform() * F(Format<F>::kBias + 60) * F(0.7) / elementary(Op::Log, std::fabs(base));
    return base < 0 ? std::trunc(y) : y;
  }

 private:
  std::mt19937_64 engine_;
};

/// Special values, boundaries, and `count` random arguments.
template <class F>
std::vector<Arguments<F>> samples(Op op, int count) {
  const bool binary = op == Op::Pow || op == Op::Rem;
  Sampler<F> sampler;
  std::vector<Arguments<F>> all;
  const auto add = [&](F a) {
    const bool fitted = op == Op::Pow && sampler.integer(0, 3) != 0;
    all.push_back({a, fitted ? sampler.exponent_for(a) : binary ? sampler.mixed() : 0});
  };
  for (const F a : special_values<F>()) {
    for (const F b : binary ? special_values<F>() : std::vector<F>{0}) all.push_back({a, b});
  }
  for (const F a : boundaries<F>()) add(a);
  for (int i = 0; i < count; ++i) add(sampler.mixed());
  return all;
}

}  // namespace detc::math
