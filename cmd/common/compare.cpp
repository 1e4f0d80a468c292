#include "common/compare.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "common/format.h"
#include "support/element.h"
#include "support/text.h"

namespace detc::cli {
namespace {

struct Distance {
  uint64_t ulp = 0;
  long double absolute = 0;
};

/// How many steps from one float to the next lie between two, where both zeros are one point.
uint64_t steps_between(uint64_t a, uint64_t b, DType dtype) {
  const uint64_t sign = uint64_t{1} << (8 * size_of(dtype) - 1);
  if (((a ^ b) & sign) != 0) return (a & ~sign) + (b & ~sign);
  return std::max(a, b) - std::min(a, b);
}

bool allows(const Tolerance& tolerance, const Distance& distance, long double expected) {
  return !tolerance.is_exact() &&
         (distance.ulp <= tolerance.ulp.value_or(0) ||
          distance.absolute <=
              tolerance.absolute.value_or(0) + tolerance.relative.value_or(0) * std::abs(expected));
}

struct Tally {
  int64_t failures = 0;
  int64_t first_failure = 0;
  int64_t not_finite = 0;  ///< Failures with a NaN or an infinity, which have no distance.
  std::optional<Distance> largest;
};

Tally tally(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const DType dtype = actual.type().dtype;
  Tally result;
  for (int64_t i = 0, count = actual.type().elements(); i < count; ++i) {
    if (actual.bits(i) == expected.bits(i)) continue;
    const long double a = value_at(actual, i);
    const long double b = value_at(expected, i);
    if (std::isfinite(a) && std::isfinite(b)) {
      const Distance distance{
          is_float(dtype) ? steps_between(actual.bits(i), expected.bits(i), dtype) : 0,
          std::abs(a - b)};
      const Distance before = result.largest.value_or(distance);
      result.largest = {std::max(before.ulp, distance.ulp),
                        std::max(before.absolute, distance.absolute)};
      if (is_float(dtype) && allows(tolerance, distance, b)) continue;
    } else {
      if (std::isnan(a) && std::isnan(b) && !tolerance.is_exact()) continue;
      ++result.not_finite;
    }
    if (result.failures++ == 0) result.first_failure = i;
  }
  return result;
}

std::string distance_text(const Distance& distance, DType dtype) {
  if (!is_float(dtype)) return number_text(distance.absolute);
  char absolute[32];
  std::snprintf(absolute, sizeof absolute, "%.6Lg", distance.absolute);
  return cat(distance.ulp, " ULP, ", absolute, " absolute");
}

}  // namespace

Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const TensorType& type = actual.type();
  if (type != expected.type()) return {false, cat("is ", type, ", expected ", expected.type())};
  if (actual == expected) return {true, "identical"};

  const Tally found = tally(actual, expected, tolerance);
  std::string text = "within tolerance";
  if (found.failures > 0) {
    const int64_t first = found.first_failure;
    text = cat(found.failures, " of ", counted(type.elements(), "element"),
               found.failures == 1 ? " differs" : " differ", "; first at ",
               position_text(type.shape, first), ": ", text_at(actual, first), ", expected ",
               text_at(expected, first));
  }
  if (found.largest) text += cat("; largest distance ", distance_text(*found.largest, type.dtype));
  if (found.not_finite > 0) text += cat("; ", found.not_finite, " with a NaN or an infinity");
  return {found.failures == 0, text};
}

}  // namespace detc::cli
