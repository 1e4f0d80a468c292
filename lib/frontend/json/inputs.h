#pragma once

#include "frontend/json/dim_table.h"

// One entry of "inputs".
namespace detc {

InputSpec read_input_spec(const Json& json, Builder& builder, DimTable& dims);

/// The constant that `--fix` makes of an input.
Value fixed_input(const FixedValue& value, const InputSpec& input, Builder& builder);

}  // namespace detc
