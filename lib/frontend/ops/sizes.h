#pragma once

#include "frontend/ops/op_table.h"

namespace detc {

/// `measure` and `size_of`. Each gives `Builder::size` of the dimension that its node names.
std::vector<OpSpec> size_ops();

}  // namespace detc
