#pragma once

#include <functional>

#include "frontend/json/dim_table.h"
#include "frontend/ops/call.h"

// One entry of "nodes", or of "requires".
namespace detc {

/// The names of its results.
std::vector<std::string> read_result_names(const Json& node);
/// A row of the op table, or one of `control_ops`.
const OpSpec& read_op(const Json& node);
AttributeValues read_attributes(const Json& node, const OpSpec& spec, DimTable& dims);
std::vector<Operand> read_operands(const Json& node, Builder& builder, DimTable& dims,
                                   const std::function<Value(const std::string&)>& value_named);

/// Fails on what is wrong whatever the types of its operands are.
void check_node(const Json& node);
void check_requirement(const Json& requirement);

// These take malformed entries too.

/// Whether its name is also that of a dimension.
bool names_dimension(const Json& node);
/// Whether it finds a size in data, which its "max" bounds.
bool finds_size(const Json& node);
/// What may be the name of a dimension in its sizes.
std::vector<std::string> dims_written_in(const Json& node);
/// Likewise for an entry of "requires".
std::vector<std::string> dims_required_by(const Json& requirement);

}  // namespace detc
