#pragma once

#include "frontend/ops/op_table.h"

// What can be checked of a use of an op before any type is known.
namespace detc {

void check_operand_count(const OpSpec& spec, size_t count);
/// Fails if an attribute that is required is missing.
void fill_defaults(const OpSpec& spec, AttributeValues& attributes);

}  // namespace detc
