#pragma once

#include <optional>
#include <string>

#include "frontend/ir/builder.h"

// From values to sizes. A size that a run finds flows on through later ops as a range does.
namespace detc {

/// The size that an integer or `bool` of one element is, if a glance shows that without data.
std::optional<Size> known_size(Value x);

/// A new found dimension, named after `name`, whose size is the one element of `x`: an integer or a
/// `bool`. A run in which that lies outside the range fails. The range starts at 0 or above. If it
/// has one size, which the caller must have proved, that is the result.
Size measure(Value x, const std::string& name, FoundDim dim);

/// 1 or 0, for a `bool` of one element. It is measured unless it is known.
Size truth_of(Value flag, const std::string& name);

}  // namespace detc
