#pragma once

#include "frontend/ops/op_table.h"

namespace detc {

std::vector<OpSpec> block_dot_ops();

}  // namespace detc
