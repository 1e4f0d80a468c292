#pragma once

#include <functional>

#include "frontend/ir/builder.h"
#include "frontend/json/dim_table.h"

// One entry of "nodes".
namespace detc {

/// The names of its results.
std::vector<std::string> read_result_names(const Json& node);

/// Adds its primitives, and returns a value for each of its names.
std::vector<Value> read_node(const Json& node, Builder& builder, DimTable& dims,
                             const std::function<Value(const std::string&)>& value_named);

}  // namespace detc
