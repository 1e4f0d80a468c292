#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frontend/ir/attributes.h"
#include "support/signature.h"

namespace detc {

/// A node's place in `Graph::nodes`.
using NodeId = int32_t;

struct Node {
  Op op = Op::Input;
  TensorType type;
  std::vector<NodeId> operands;
  Attributes attributes;
  /// The source graph's nodes that this one computes, in whole or part.
  std::vector<std::string> names;

  template <class T>
  const T& get() const {
    return std::get<T>(attributes);
  }
};

/// Made by a Builder and then only read. Operands come before their users. Every input is listed,
/// whether or not a node reads it.
struct Graph {
  std::string name;
  DimValues dims;
  std::vector<InputSpec> inputs;
  std::vector<Node> nodes;
  std::vector<OutputSpec> outputs;
  std::vector<NodeId> results;  ///< The node of each output.
  /// What it was lowered for. Its nodes already say all that follows from that.
  Precision precision;
};

/// For each node, whether an output depends on it.
std::vector<bool> live_nodes(const Graph& graph);

/// Every attribute, each after a space. A constant shows only its first elements.
std::string to_string(const Attributes& attributes);
/// One line per node, for `--dump` and tests.
std::string to_string(const Graph& graph);

}  // namespace detc
