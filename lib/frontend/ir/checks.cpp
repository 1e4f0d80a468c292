#include "frontend/ir/checks.h"

#include <algorithm>

#include "frontend/ir/scalar.h"
#include "support/error.h"

namespace detc {

ValueRange range_of(DType dtype) {
  const long double high = static_cast<long double>(highest_integer(dtype)) + 1;
  return {is_signed(dtype) ? -high : 0, high};
}

std::optional<CheckSpec> make_check(std::string subject, DType dtype, ValueRange range) {
  const ValueRange all = range_of(dtype);
  range = {std::max(range.low, all.low), std::min(range.high, all.high)};
  DETC_ASSERT(range.low < range.high);
  if (range == all) return std::nullopt;
  return CheckSpec{std::move(subject), dtype, range.low, range.high};
}

std::optional<CheckSpec> make_check(std::string subject, DType dtype, const Size& low,
                                    const Size& high) {
  const ValueRange widest{static_cast<long double>(low.low()),
                          static_cast<long double>(high.high())};
  if (low.is_fixed() && high.is_fixed()) return make_check(std::move(subject), dtype, widest);
  return CheckSpec{std::move(subject), dtype, widest.low, widest.high,
                   FormulaRange{low.formula(), high.formula()}};
}

std::optional<CheckSpec> check_of(const InputSpec& input) {
  if (!input.range || is_float(input.type.dtype) || input.type.elements() == 0) return std::nullopt;
  std::string subject = cat("the input ", quote(input.name));
  if (!input.range_formulas) return make_check(std::move(subject), input.type.dtype, *input.range);
  return CheckSpec{std::move(subject), input.type.dtype, input.range->low, input.range->high,
                   input.range_formulas};
}

}  // namespace detc
