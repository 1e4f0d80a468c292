#pragma once

#include <map>
#include <set>

#include "frontend/json/nodes/outline.h"

namespace detc {

/// How deep the uses of functions may lie in each other.
inline constexpr int kMaxFunctionDepth = 64;

struct Function {
  std::string name;
  /// Its inputs are its first names.
  Outline outline;
  std::vector<std::string> inputs, outputs;
  /// What it takes from outside, itself or through the functions that it uses: the graph's
  /// constants, and what may be the names of its caller's dimensions.
  std::set<std::string> constants, dims;
};

/// A graph's "functions". All of them are checked as far as can be without types, and against the
/// limits, before any is lowered. It refers to the JSON.
class Functions {
 public:
  Functions() = default;
  Functions(const Json& root, const std::string& file);

  const std::map<std::string, Function>& all() const { return functions_; }
  /// The function that a node names at this key.
  const Function& named_at(const Json& node, std::string_view key) const;
  /// Those that a node names, as often as each is lowered. It may be malformed.
  std::vector<const Function*> used_by(const Json& node) const;
  /// What may be the name of a dimension in a node, or in the functions that it uses.
  std::vector<std::string> dims_used_by(const Json& node) const;

 private:
  void add(const std::string& name, const Json& json, const std::string& file);
  void complete(Function& function, const std::set<std::string>& constants);

  std::map<std::string, Function> functions_;
};

}  // namespace detc
