#include "frontend/ops/literal.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frontend/ir/scalar.h"
#include "support/error.h"

namespace detc {

std::string to_string(Literal literal) {
  const long double number = literal.number;
  if (literal.is_boolean) return number != 0 ? "true" : "false";
  if (std::trunc(number) == number && std::fabs(number) < 0x1p64L) {
    return cat(number < 0 ? "-" : "", static_cast<uint64_t>(std::fabs(number)));
  }
  return format_element(std::bit_cast<uint64_t>(static_cast<double>(number)), DType::F64);
}

uint64_t literal_bits(Literal literal, DType dtype) {
  const long double number = literal.number;
  if (is_float(dtype)) {
    const uint64_t bits = bits_of(static_cast<double>(number), dtype);
    if (std::isfinite(number) && !std::isfinite(number_of(bits, dtype))) {
      fail(dtype, " cannot hold ", literal, ": it is out of range");
    }
    return bits;
  }
  if (std::trunc(number) != number) {
    fail(dtype, " cannot hold ", literal, ": it is not a whole number");
  }
  const uint64_t lowest = lowest_integer(dtype);
  const uint64_t highest = highest_integer(dtype);
  if (number < integer_value(lowest, dtype) || number > integer_value(highest, dtype)) {
    fail(dtype, " cannot hold ", literal, ": its values go from ", format_element(lowest, dtype),
         " to ", format_element(highest, dtype));
  }
  const auto magnitude = static_cast<uint64_t>(std::fabs(number));
  return (number < 0 ? -magnitude : magnitude) & bit_mask(dtype);
}

Value size_literal(Builder& builder, const Size& size, DType dtype) {
  if (size.is_fixed()) {
    return builder.splat({dtype, {}},
                         literal_bits({static_cast<long double>(size.fixed())}, dtype));
  }
  const auto reason = [&] { return cat(dtype, " cannot hold ", size); };
  const auto [lowest, highest] = sizes_held_by(dtype);
  builder.require(size >= lowest, reason);
  builder.require(size <= highest, reason);
  return convert(builder.size(size), dtype);
}

DimRange sizes_held_by(DType dtype) {
  constexpr int64_t kBeyondSizes = int64_t{1} << 60;
  constexpr int64_t kLastFiniteInF16 = 65519;
  if (dtype == DType::F16) return {-kLastFiniteInF16, kLastFiniteInF16};
  if (is_float(dtype)) return {-kBeyondSizes, kBeyondSizes};
  const auto highest = int64_t(std::min<uint64_t>(highest_integer(dtype), kBeyondSizes));
  return {is_signed(dtype) ? -highest - 1 : 0, highest};
}

long double integer_value(uint64_t bits, DType dtype) {
  return is_signed(dtype) ? static_cast<long double>(sign_extend(bits, dtype)) : bits;
}

}  // namespace detc
