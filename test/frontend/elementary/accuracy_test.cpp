#include <doctest/doctest.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

#include "frontend/elementary/host.h"
#include "frontend/elementary/reference.h"
#include "frontend/elementary/samples.h"

namespace detc::math {
namespace {

constexpr int kSamples = 50000;

template <class F>
void check_accuracy(const Function& function) {
  double worst = 0;
  Arguments<F> at{};
  for (const Arguments<F>& sample : samples<F>(function.op, kSamples)) {
    const double error = ulp_error(elementary(function.op, sample.a, sample.b),
                                   reference(function.op, sample.a, sample.b));
    if (error > worst) at = sample;
    worst = std::max(worst, error);
  }
  INFO(doctest::String(function.name), " at bits ", canonical_bits(at.a), ", ",
       canonical_bits(at.b));
  CHECK(worst <= function.bound);
}

/// C99's special results are all zeros, ones, infinities and NaNs.
template <class F>
void check_special(const Function& function, F a, F b) {
  const Wider<F> exact = reference(function.op, a, b);
  if (std::isfinite(exact) && exact != 0 && std::fabs(exact) != 1) return;
  INFO(doctest::String(function.name), " of ", a, ", ", b);
  CHECK(canonical_bits(elementary(function.op, a, b)) == canonical_bits(static_cast<F>(exact)));
}

TEST_CASE("an error is measured in the spacing at the exact value") {
  CHECK(ulp_error(1 + 0x1p-22F, 1.0) == 2);
  CHECK(ulp_error(1.0F, 1 - 0x1p-26) == 0.25);
  CHECK(ulp_error(0.0F, 0x3p-149) == 3);
  CHECK(ulp_error(INFINITY, 1e300) == 0);
  CHECK(ulp_error(std::numeric_limits<float>::max(), 1e300) == 1);
  CHECK(std::isinf(ulp_error(0.0F, -0.0)));
  CHECK(std::isinf(ulp_error(NAN, 1.0)));
}

TEST_CASE_TEMPLATE("the functions keep their bounds", F, float, double) {
  for (const Function& function : kUnaryFunctions) check_accuracy<F>(function);
  check_accuracy<F>(kPow);
  check_accuracy<F>(kRem);
}

TEST_CASE_TEMPLATE("special values are C99's", F, float, double) {
  for (const F a : special_values<F>()) {
    for (const Function& function : kUnaryFunctions) check_special<F>(function, a, 0);
    for (const F b : special_values<F>()) {
      check_special(kPow, a, b);
      check_special(kRem, a, b);
    }
  }
}

TEST_CASE_TEMPLATE("bounded functions stay in their ranges", F, float, double) {
  for (const Op op : {Op::Tanh, Op::Sigmoid, Op::Erf, Op::Sin, Op::Cos}) {
    F largest = 0;
    for (const Arguments<F>& sample : samples<F>(op, kSamples)) {
      largest = std::fmax(largest, std::fabs(elementary(op, sample.a)));
    }
    CHECK(largest == 1);
  }
}

TEST_CASE_TEMPLATE("squares and cubes are products", F, float, double) {
  Sampler<F> sampler;
  for (int i = 0; i < 2000; ++i) {
    const F x = sampler.mixed();
    CHECK(canonical_bits(elementary(Op::Pow, x, F(2))) == canonical_bits(x * x));
    CHECK(canonical_bits(elementary(Op::Pow, x, F(3))) == canonical_bits(x * x * x));
  }
}

TEST_CASE_TEMPLATE("a power that is a float is exact", F, float, double) {
  Sampler<F> sampler;
  for (int i = 0; i < 5000; ++i) {
    const F x = sampler.mixed();
    CHECK(canonical_bits(elementary(Op::Pow, x, F(1))) == canonical_bits(x));
  }
  for (int base = 2; base < 2000; ++base) {
    CHECK(elementary(Op::Pow, F(base * base), F(0.5)) == base);
    F power = base;
    for (int n = 1; power < Format<F>::kUnitSpaced; ++n) {
      CHECK(elementary(Op::Pow, F(base), F(n)) == power);
      power *= base;
    }
  }
  for (int n = 1 - Format<F>::kBias - Format<F>::kFractionBits; n <= Format<F>::kBias; ++n) {
    CHECK(elementary(Op::Pow, F(2), F(n)) == std::ldexp(F(1), n));
  }
}

TEST_CASE_TEMPLATE("a masked logit gives zero without underflowing", F, float, double) {
  for (const F x : {F(-1e4), std::numeric_limits<F>::lowest(), -Format<F>::kInfinity}) {
    std::feclearexcept(FE_UNDERFLOW);
    const F result = elementary(Op::Exp, x);
    CHECK(std::fetestexcept(FE_UNDERFLOW) == 0);
    CHECK(canonical_bits(result) == 0);
  }
}

}  // namespace
}  // namespace detc::math
