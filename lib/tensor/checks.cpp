#include "tensor/checks.h"

#include "support/text.h"
#include "tensor/element.h"

namespace detc {
namespace {

uint64_t wrapped(long double whole) {
  return whole < 0 ? static_cast<uint64_t>(static_cast<int64_t>(whole))
                   : static_cast<uint64_t>(whole);
}

}  // namespace

uint64_t CheckSpec::distance_of(long double value) const { return wrapped(value) - wrapped(low); }

std::optional<std::string> check_failure(const CheckSpec& check, uint64_t distance) {
  if (check.formulas) {
    if (distance == 0) return std::nullopt;
    const uint64_t bits = distance ^ uint64_t{1} << 63;
    return cat(check.subject, " got the value ",
               is_signed(check.dtype) ? cat(static_cast<int64_t>(bits)) : cat(bits),
               ", which is outside its range [", check.formulas->low, ", ", check.formulas->high,
               ')');
  }
  if (distance <= check.distance_of(check.high - 1)) return std::nullopt;
  const uint64_t bits = wrapped(check.low) + distance;
  return cat(check.subject, " got the value ",
             is_signed(check.dtype) ? cat(static_cast<int64_t>(bits)) : cat(bits),
             ", which is outside its range [", number_text(check.low), ", ",
             number_text(check.high), ')');
}

}  // namespace detc
