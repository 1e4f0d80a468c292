#pragma once

#include "frontend/interface/sizes.h"
#include "frontend/json/fields.h"

namespace detc {

/// A graph's named dimensions, and the sizes that are written with them. What those need of a run's
/// sizes is required of `builder`.
class DimTable {
 public:
  /// `given` come from the command line. Those that they mention need not be used.
  DimTable(SettledDims given, Builder& builder);

  /// Reads "dims".
  void read_declarations(const Json& dims);
  /// Notes that a node of the graph itself names this dimension. Fails if the graph has it already.
  void reserve(const std::string& name);
  /// Gives a node's dimension its size, and hides any other of that name until `forget`.
  void define(const std::string& name, const Size& size) { of_nodes_[name].push_back(size); }
  void forget(const std::string& name);
  /// Lets `--dim` set these, although nothing that is read may use them.
  void mention(const std::set<std::string>& names);

  /// A whole number, a dimension's name or a formula.
  Size read_size(const Json& json, std::string_view key);
  /// A list of sizes within the limits on tensors.
  Shape read_shape(const Json& json);
  /// A formula that is not 0 where the condition holds.
  Condition read_condition(const Json& json, std::string_view key);
  bool has_values_for(const std::string& formula) const;

  const DimValues& fixed() const { return dims_.values.fixed; }
  /// The fixed dimensions. Fails if one that was given is neither declared nor used.
  DimValues finish() const;

 private:
  void declare(const std::string& name, const Json& json);
  std::optional<Size> named(const std::string& name) const;
  /// Just these dimensions. Fails unless each has a value. `text` is where their names stand.
  SettledDims use(const std::vector<std::string>& names, const std::string& text);
  void require_divisors(const std::vector<Size>& divisors, const std::string& text);

  SettledDims dims_;
  std::set<std::string> declared_, reserved_;
  /// For each name, the one that is seen comes last.
  std::map<std::string, std::vector<Size>> of_nodes_;
  Builder& builder_;
};

}  // namespace detc
