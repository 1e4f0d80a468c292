#pragma once

#include <optional>

#include "frontend/ir/builder.h"

namespace detc {

/// The check that values of an integer dtype lie in `range`, which must hold one of them. Nothing
/// if they all do.
std::optional<CheckSpec> make_check(std::string subject, DType dtype, ValueRange range);

/// Likewise for [low, high), whose ends may be chosen at run time.
std::optional<CheckSpec> make_check(std::string subject, DType dtype, const Size& low,
                                    const Size& high);

/// The check of an input's declared range, if it has one that a run enforces.
std::optional<CheckSpec> check_of(const InputSpec& input);

/// The values that `bool` or an integer dtype holds.
ValueRange range_of(DType dtype);

}  // namespace detc
