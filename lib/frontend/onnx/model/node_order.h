#pragma once

#include <functional>
#include <unordered_map>

#include "frontend/onnx/model/model.h"

namespace detc::onnx {

/// Puts the nodes of graphs in topological order. What a subgraph reads from outside counts as an
/// input of its node.
class NodeOrder {
 public:
  struct Step {
    const Operation* operation = nullptr;
    /// A name that the node needs, and that needs the node in turn. Null if there is none.
    const std::string* cycle = nullptr;
  };

  /// The file's order, except that a node moves up to just before the first that needs it. A
  /// name that `is_outer` can be read before the body's own node gives it.
  const std::vector<Step>& of(const Body& body,
                              const std::function<bool(const std::string&)>& is_outer);

  using Names = std::vector<const std::string*>;
  /// The node's inputs, and the outer values that its subgraphs read.
  Names needs_of(const Operation& operation);

 private:
  const Names& outer_names_of(const Body& body);

  std::unordered_map<const Body*, std::vector<Step>> orders_;
  std::unordered_map<const Body*, Names> outer_names_;
};

}  // namespace detc::onnx
