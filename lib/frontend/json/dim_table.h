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
  /// A whole number, a dimension's name or a formula.
  Size read_size(const Json& json, std::string_view key);
  Shape read_sizes(const Json& json, std::string_view key);
  /// A list of sizes within the limits on tensors.
  Shape read_shape(const Json& json);
  /// A formula that is not 0 where the condition holds.
  Condition read_condition(const Json& json, std::string_view key);
  bool has_values_for(const std::string& formula) const;

  /// The fixed dimensions. Fails if one that was given is neither declared nor used.
  DimValues finish() const;

 private:
  void declare(const std::string& name, const Json& json);
  /// Fails unless the dimension has a value. `text` is where its name stands.
  void use(const std::string& name, const std::string& text);
  void require_divisors(const std::vector<Size>& divisors, const std::string& text);

  SettledDims dims_;
  std::set<std::string> declared_;
  Builder& builder_;
};

}  // namespace detc
