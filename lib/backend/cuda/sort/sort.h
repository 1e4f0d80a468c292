#pragma once

#include "backend/heroes/sorting.h"

namespace detc::cuda {

/// Adds the steps that sort `from`, whose indices ascend, into the result `to`.
void add_sort(Schedule& schedule, const Lists& from, const Lists& to);
/// As `add_sort`, with many blocks to a row.
void add_radix_sort(Schedule& schedule, const Lists& from, const Lists& to);

}  // namespace detc::cuda
