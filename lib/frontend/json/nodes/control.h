#pragma once

#include "frontend/json/dim_table.h"
#include "frontend/json/nodes/bounds.h"
#include "frontend/json/nodes/functions.h"
#include "frontend/ops/call.h"

// The ops that use functions, and `turn`: see docs/control-flow.md.
namespace detc {

/// As rows of the op table, but without lowerings: `lower_control` is that of all.
const OpTable& control_ops();
/// Whether it takes "bounds" besides its attributes.
bool is_loop(const OpSpec& spec);
/// The keys at which a node names functions, as often as each is lowered. It may be malformed.
Names function_keys(const Json& node);

/// Fails unless a node fits the functions that it names, in its numbers of inputs and results.
void check_uses(const Json& node, const Functions& functions);

/// One use of a function by a node.
struct FunctionUse {
  /// The node's key that names the function.
  std::string_view key;
  /// Its values are called NODE/`part`/name, or NODE/name if this is empty.
  std::string_view part;
  std::vector<Value> arguments;
  /// That of the innermost loop.
  std::optional<Size> turn;
};

/// A node of one of these ops, which `check_uses` has passed, and what lies around it.
struct ControlNode {
  const Json& json;
  /// Of its results, as messages call them.
  const std::vector<std::string>& names;
  std::optional<Size> turn;
  DimTable& dims;
  Bounds& bounds;
  std::function<std::vector<Value>(const FunctionUse&)> lower_function;
};

std::vector<Value> lower_control(const Call& call, const ControlNode& node);

}  // namespace detc
