#pragma once

#include "frontend/json/nodes/control.h"

namespace detc {

/// What all scopes of one graph share.
struct Lowering {
  Builder& builder;
  DimTable& dims;
  const Functions& functions;
  Bounds& bounds;
  /// The results of nodes so far, in order, each under a name of its own.
  std::vector<std::pair<std::string, NodeId>> computed;
  /// Those of the names that belong to values in functions.
  std::unordered_set<std::string> inner_names;
};

/// The values of the graph, or of one use of a function. It lowers their nodes.
class Scope {
 public:
  /// That of the graph. If it is cut, a requirement on a dimension with no value is left out.
  Scope(Lowering& lowering, const Outline& outline, bool is_cut);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  /// Gives the outline's name its value.
  void set(const std::string& name, Value value);
  Value operator[](const std::string& name) const;

  /// Those that need no node.
  void read_requirements();
  /// The outline's steps.
  void lower_steps();

 private:
  /// That of a function. Its values are called `prefix`/name.
  Scope(const Scope& caller, const Function& function, std::string prefix,
        std::optional<Size> turn);

  /// The name of a result as messages and taps show it, which no other value has.
  std::string claim_name(const std::string& name);
  void read_requirement(const Json& json);
  void lower_node(Entry entry);
  std::vector<Value> lower_op(Entry entry, const std::vector<std::string>& names);
  std::vector<Value> lower_function(Entry user, const std::string& user_name,
                                    const FunctionUse& use);

  Lowering& lowering_;
  const Outline& outline_;
  const Scope& graph_;
  bool is_cut_ = false;
  std::string prefix_;
  std::optional<Size> turn_;
  /// By the numbers of their definitions.
  std::vector<Value> values_;
  /// The dimensions that its nodes have named so far.
  std::vector<std::string> dims_;
};

}  // namespace detc
