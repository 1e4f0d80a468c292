#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "frontend/ir/attributes.h"
#include "tensor/signature.h"

namespace detc {

/// A node's place in `Graph::nodes`.
using NodeId = int32_t;

struct Node {
  Op op = Op::Input;
  ValueType type;
  std::vector<NodeId> operands;
  Attributes attributes;
  /// The source graph's nodes that this one computes, in whole or part.
  std::vector<std::string> names;
  /// The innermost loop or branch that it runs in. Inputs and constants are at the top level.
  RegionId region = kTopLevel;

  template <class T>
  const T& get() const {
    return std::get<T>(attributes);
  }
};

/// Made by a Builder and then only read. Operands come before their users. Every input is listed,
/// whether or not a node reads it.
struct Graph {
  std::string name;
  /// The named dimensions whose sizes are fixed, and those that are chosen at run time.
  DimValues dims;
  DimRanges ranges;
  std::vector<Requirement> requirements;
  std::vector<InputSpec> inputs;
  std::vector<Node> nodes;
  std::vector<OutputSpec> outputs;
  std::vector<NodeId> results;  ///< The node of each output.
  /// What it was lowered for. Its nodes already say all that follows from that.
  Precision precision;
  /// The source's inputs that are constants here. A value given for one is refused.
  std::vector<std::string> constant_inputs;
  /// Once checks are lowered, and if there are any, the last input and output are the check state:
  /// a `u64` for each of these, the largest distance so far.
  std::vector<CheckSpec> checks;
  ControlFlow control;
};

/// The name of the check state, which no user's tensor can have.
inline constexpr const char* kCheckState = "";

/// The type of an input of a graph with these ranges.
ValueType type_of(const InputSpec& input, const DimRanges& ranges);

/// Its ranges and its found dimensions.
DimRanges all_ranges(const Graph& graph);

/// Calls `visit` with each size in the node's type and attributes, but not with a check's formulas.
void for_each_size(Node& node, const std::function<void(Size&)>& visit);
void for_each_size(const Node& node, const std::function<void(const Size&)>& visit);
/// The dimensions in all of those, formulas too.
std::set<std::string> dims_of(const Node& node);

/// For each node, whether an output depends on it.
std::vector<bool> live_nodes(const Graph& graph);

/// Every attribute, each after a space. A constant shows only its first elements.
std::string to_string(const Attributes& attributes);
/// One line per node, for `--dump` and tests.
std::string to_string(const Graph& graph);

}  // namespace detc
