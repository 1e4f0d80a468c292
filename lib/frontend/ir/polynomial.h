#pragma once

#include <array>
#include <mutex>

#include "frontend/ir/size.h"

// The normal form of a `Size`, for the code that builds it, bounds it or emits it.
namespace detc {

/// Two values that a size has, which no bound of it can exclude. They save looking for a proof of
/// what is false, and so need not be exact.
using Corners = std::array<double, 2>;
Corners corners_of(const Size& size);

/// What a polynomial cannot take apart.
struct Factor {
  enum class Kind : uint8_t { Dim, Quotient, Min, Max, AtMost };
  Kind kind = Kind::Dim;
  std::string name;  ///< Of a Dim.
  /// The operands of the others. A Quotient is a / max(b, 1), rounded down, and an AtMost 1 or 0.
  Size a, b;
  int64_t low = 0, high = 0;
  /// 0 for a Dim, and else one more than that of any factor in its operands.
  int depth = 0;
  /// Its value where all dimensions are at their lowest, and at their highest.
  Corners corners{};
};
using FactorPtr = std::shared_ptr<const Factor>;
std::strong_ordering compare(const Factor& a, const Factor& b);

struct Monomial {
  /// Sorted, and repeated for a power.
  std::vector<FactorPtr> factors;
  int64_t coefficient = 1;
};
/// By degree and then by factors, which is an order that multiplying keeps.
std::strong_ordering compare_factors(const Monomial& a, const Monomial& b);

/// All of a size but its constant.
struct Polynomial {
  /// At least one, the greatest first. Each has a factor, and no coefficient is 0.
  std::vector<Monomial> monomials;
  mutable std::once_flag bounded;
  mutable int64_t low = 0, high = 0;
};

/// Its monomials, and last its constant as one without factors, unless that is 0.
std::vector<Monomial> monomials_of(const Size& size);
Size sum_of(std::vector<Monomial> monomials);
/// The factor as a size, once its bounds are set.
Size size_of_factor(Factor factor);
/// What is left of a's factors without b's, if it has them all.
std::optional<std::vector<FactorPtr>> factors_without(const Monomial& a, const Monomial& b);

/// dividend = quotient * divisor + rest.
struct SizeDivision {
  Size quotient, rest;
};
/// Long division. A fixed divisor leaves each coefficient in [0, divisor).
SizeDivision divide_polynomials(const Size& dividend, const Size& divisor);

/// Where bounds stop.
inline constexpr int64_t kLargestBound = int64_t{1} << 62;

}  // namespace detc
