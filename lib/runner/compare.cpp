#include "runner/compare.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "messages/format.h"
#include "support/text.h"
#include "tensor/element.h"

namespace detc::runner {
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

/// A float dtype's bits after the point, and the exponent of its least normal number.
std::pair<int, int> format_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {10, -14};
    case DType::BF16: return {7, -126};
    case DType::F32: return {23, -126};
    default: return {52, -1022};
  }
}

/// The gap between floats of `dtype` at `magnitude`.
long double spacing(DType dtype, long double magnitude) {
  const auto [fraction_bits, least_exponent] = format_of(dtype);
  return std::ldexp(1.0L, std::max(std::ilogb(magnitude), least_exponent) - fraction_bits);
}

/// Between two finite elements. Integers have no ULPs.
Distance distance_at(const Tensor& actual, const Tensor& expected, int64_t element) {
  const DType left = actual.type().dtype;
  const DType right = expected.type().dtype;
  const long double a = value_at(actual, element);
  const long double b = value_at(expected, element);
  const long double absolute = std::abs(a - b);
  if (!is_float(left) || !is_float(right)) return {0, absolute};
  if (left == right) {
    return {steps_between(actual.bits(element), expected.bits(element), left), absolute};
  }
  const long double step = std::max(spacing(left, std::abs(b)), spacing(right, std::abs(b)));
  return {static_cast<uint64_t>(std::min(std::ceil(absolute / step), 0x1p63L)), absolute};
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
  const bool by_bits = actual.type().dtype == expected.type().dtype;
  const bool floats = is_float(actual.type().dtype) && is_float(expected.type().dtype);
  Tally result;
  for (int64_t i = 0, count = actual.type().elements(); i < count; ++i) {
    if (by_bits && actual.bits(i) == expected.bits(i)) continue;
    const long double a = value_at(actual, i);
    const long double b = value_at(expected, i);
    if (!by_bits && a == b) continue;
    if (std::isfinite(a) && std::isfinite(b)) {
      const Distance distance = distance_at(actual, expected, i);
      const Distance before = result.largest.value_or(distance);
      result.largest = {std::max(before.ulp, distance.ulp),
                        std::max(before.absolute, distance.absolute)};
      if (floats && allows(tolerance, distance, b)) continue;
    } else {
      if (std::isnan(a) && std::isnan(b) && !(by_bits && tolerance.is_exact())) continue;
      ++result.not_finite;
    }
    if (result.failures++ == 0) result.first_failure = i;
  }
  return result;
}

std::string distance_text(const Distance& distance, bool floats) {
  if (!floats) return number_text(distance.absolute);
  char absolute[32];
  std::snprintf(absolute, sizeof absolute, "%.6Lg", distance.absolute);
  return cat(distance.ulp, " ULP, ", absolute, " absolute");
}

Comparison compare_elements(const Tensor& actual, const Tensor& expected,
                            const Tolerance& tolerance) {
  const TensorType& type = actual.type();
  const bool floats = is_float(type.dtype) && is_float(expected.type().dtype);
  const Tally found = tally(actual, expected, tolerance);
  const bool equal = type != expected.type() && !found.largest;
  std::string text = equal ? "equal in value" : "within tolerance";
  if (found.failures > 0) {
    const int64_t first = found.first_failure;
    text = cat(found.failures, " of ", counted(type.elements(), "element"),
               found.failures == 1 ? " differs" : " differ", "; first at ",
               position_text(type.shape, first), ": ", text_at(actual, first), ", expected ",
               text_at(expected, first));
  }
  if (found.largest) text += cat("; largest distance ", distance_text(*found.largest, floats));
  if (found.not_finite > 0) text += cat("; ", found.not_finite, " with a NaN or an infinity");
  return {found.failures == 0, text};
}

}  // namespace

Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const TensorType& type = actual.type();
  if (type != expected.type()) return {false, cat("is ", type, ", expected ", expected.type())};
  if (actual == expected) return {true, "identical"};
  return compare_elements(actual, expected, tolerance);
}

Comparison compare_across_dtypes(const Tensor& actual, const Tensor& expected,
                                 const Tolerance& tolerance) {
  const bool only_dtypes_differ =
      actual.type().shape == expected.type().shape && actual.type() != expected.type();
  return (only_dtypes_differ ? compare_elements : compare)(actual, expected, tolerance);
}

}  // namespace detc::runner
