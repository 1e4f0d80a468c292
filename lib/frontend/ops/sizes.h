#pragma once

#include "frontend/ir/size.h"

namespace detc {

/// Whether a "max" has an importer's unbounded dimension, and so is left to a later compile.
bool is_open_bound(const Size& most);

}  // namespace detc
