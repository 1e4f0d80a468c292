#pragma once

#include <string>
#include <vector>

#include "bundle/manifest.h"

namespace detc::golden {

struct CaseSizes {
  /// What follows the name that was asked for.
  std::string ending;
  DimValues dims;
};

/// The cases to record where `known` leaves ranges open: first a few of each and odd, then the low
/// ends, and then larger ones, but far from the upper bounds. All meet the requirements, and no two
/// are equal. If nothing is open, or no sizes are found, there is one case with just `known`.
std::vector<CaseSizes> case_sizes(const Variant& variant, const DimValues& known);

}  // namespace detc::golden
