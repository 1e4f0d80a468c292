#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontend/ir/graph.h"
#include "messages/sink.h"

// The sizes that a bundle is compiled for: see docs/sizes.md.
namespace detc::driver {

inline constexpr size_t kMaxVariants = 1024;
/// Each range is a parameter of the kernels.
inline constexpr size_t kMaxRanges = 8;

/// The sizes that each named dimension may have.
using DimLists = std::map<std::string, std::set<int64_t>>;

/// With each range of one size as a fixed size. Fails on a size below 0, a range that is empty, a
/// name that is both fixed and a range, and too many ranges.
DimChoices checked_dims(DimChoices dims);

/// Each combination of `lists`, and then `others`, all with the `ranges`. With neither there is one
/// variant.
std::vector<DimChoices> list_variants(const DimLists& lists, const std::vector<DimValues>& others,
                                      const DimRanges& ranges);

/// Fails if no sizes in a variant's ranges meet its requirements, and warns if only some do.
void review_requirements(const std::vector<Graph>& variants, MessageSink& sink);

}  // namespace detc::driver
