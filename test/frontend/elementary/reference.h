#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "frontend/elementary/format.h"
#include "frontend/ir/op.h"
#include "support/error.h"

// What the elementary functions are measured against: libm, in a wider type.
namespace detc::math {

struct Function {
  Op op;
  const char* name;
  double bound;  ///< The promised error, in ULPs.
};

inline constexpr Function kUnaryFunctions[] = {
    {Op::Rsqrt, "rsqrt", 2},     {Op::Exp, "exp", 2},     {Op::Expm1, "expm1", 2},
    {Op::Log, "log", 2},         {Op::Log1p, "log1p", 2}, {Op::Tanh, "tanh", 6},
    {Op::Sigmoid, "sigmoid", 4}, {Op::Erf, "erf", 6},     {Op::Sin, "sin", 2},
    {Op::Cos, "cos", 2},
};
inline constexpr Function kPow = {Op::Pow, "pow", 4};
inline constexpr Function kRem = {Op::Rem, "rem", 0};

template <class F>
using Wider = std::conditional_t<std::is_same_v<F, float>, double, long double>;

template <class F>
Wider<F> reference(Op op, F first, F second = 0) {
  static_assert(std::numeric_limits<Wider<F>>::digits >= std::numeric_limits<F>::digits + 11);
  const Wider<F> a = first;
  const Wider<F> b = second;
  switch (op) {
    case Op::Rsqrt: return 1 / std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Sigmoid: return 1 / (1 + std::exp(-a));
    case Op::Erf: return std::erf(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Pow: return std::pow(a, b);
    case Op::Rem: return std::fmod(a, b);
    default: DETC_UNREACHABLE();
  }
}

/// The distance from `exact`, in units of the spacing of F there. A wrong sign or a wrong NaN is
/// infinitely far. Infinity counts as the number after the largest.
template <class F>
double ulp_error(F result, Wider<F> exact) {
  using Limits = std::numeric_limits<F>;
  if (std::isnan(result) || std::isnan(exact)) {
    return std::isnan(result) && std::isnan(exact) ? 0 : INFINITY;
  }
  if (std::signbit(result) != std::signbit(exact)) return INFINITY;
  constexpr Wider<F> kOverflow = Wider<F>(Limits::max()) / (1 - Limits::epsilon() / 2);
  const Wider<F> got = std::min<Wider<F>>(std::fabs(result), kOverflow);
  const Wider<F> want = std::min(std::fabs(exact), kOverflow);
  const F rounded = static_cast<F>(std::clamp<Wider<F>>(want, Limits::min(), Limits::max()));
  Wider<F> binade = std::bit_cast<F>(Format<F>::word(rounded) & Format<F>::kExponentMask);
  if (binade > want && binade > Limits::min()) binade /= 2;
  return static_cast<double>(std::fabs(got - want) / (binade * Limits::epsilon()));
}

template <class F>
uint64_t canonical_bits(F x) {
  return Format<F>::word(std::isnan(x) ? Format<F>::kNan : x);
}

inline constexpr uint64_t kHashFactor = 0x9E3779B97F4A7C15;

/// A hash is the wrapping sum of these, so threads and compiled graphs can add them in any order.
constexpr uint64_t hash_term(uint64_t argument, uint64_t result) {
  const uint64_t product = ((argument << 32) ^ result) * kHashFactor;
  return product ^ (product >> 32);
}

}  // namespace detc::math
