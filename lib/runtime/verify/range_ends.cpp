#include "runtime/verify/range_ends.h"

#include <algorithm>

#include "runtime/arguments.h"
#include "runtime/sizes.h"
#include "support/error.h"

namespace detc {

std::optional<std::string> fault_at_range_ends(const Variant& variant, const Plan& plan) {
  // Past this many ranges, the later ones move in step with the earlier.
  constexpr size_t kMostFreeRanges = 10;
  const size_t free_ranges = std::min(variant.ranges.size(), kMostFreeRanges);
  runtime::Sizes sizes(variant);
  runtime::ArgumentTable arguments(variant, plan, {});
  try {
    for (size_t ends = 0; ends < size_t{1} << free_ranges; ++ends) {
      size_t place = 0;
      for (const auto& [name, range] : variant.ranges) {
        const bool low = ((ends >> (place++ % kMostFreeRanges)) & 1) != 0;
        sizes.set(name, low ? range.low : range.high);
      }
      if (sizes.unmet() != nullptr) continue;
      sizes.settle();
      arguments.resize(sizes);
    }
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

}  // namespace detc
