#pragma once

#include <optional>

#include "backend/emit/frame.h"

namespace detc::cuda {

/// For a reduction of columns in one pass, whose rows in memory do not start sectors.
std::optional<Schedule> schedule_odd_columns(const Kernel& kernel);

}  // namespace detc::cuda
