#pragma once

#include "frontend/ops/op_table.h"

namespace detc {

/// Whether a "max" has an importer's unbounded dimension, and so is left to a later compile.
bool is_open_bound(const Size& most);

/// `measure` and `size_of`. Each gives `Builder::size` of the dimension that its node names.
std::vector<OpSpec> size_ops();

}  // namespace detc
