#pragma once

#include "frontend/json/json.h"
#include "frontend/onnx/found/measures.h"

namespace detc::onnx {

/// The model's values, each by its name in the graph. A value may have several.
using NamedTerms = std::vector<std::pair<std::string, Term>>;

/// Gives the nodes that find dimensions their bounds, once the whole model is lowered. A `--bound`
/// may name any value whose size grows with such a dimension, which is then solved for.
class Bounds {
 public:
  /// Revises the draft's nodes. Fails on a flag that bounds nothing.
  Bounds(Draft& draft, const Measures& measures, NamedTerms values);

  const std::vector<std::string>& warnings() const { return warnings_; }
  /// Fails if the draft's document has measures without a bound, and names a flag for each.
  void check_complete(const Json& document) const;

 private:
  /// One axis of a value, and the flag that bounds it.
  struct Claim {
    std::string flag;
    int64_t most = 0;
    Term term;
    int64_t axis = 0;
  };
  /// A node that takes a "max" for the dimension that it finds.
  struct Finder {
    Term term;
    /// What a `--bound` of the dimension itself is called.
    std::string label;
    std::optional<Claim> claim;
    /// What follows from `claim`.
    int64_t most = 0;
    bool is_direct = false;
  };

  Dims found_axes(Term term) const;
  std::string flag_for(const std::string& name, Term term, int64_t axis) const;
  void choose_labels();
  std::vector<Claim> claims_of(const std::string& flag, int64_t most) const;
  bool limit(const Size& size, int64_t most, const Claim& claim, int depth = 0);
  bool limit_dim(const std::string& dim, int64_t most, const Claim& claim, int depth);
  void enforce(const Claim& claim);
  void revise_nodes(const Measures& measures);

  Draft& draft_;
  NamedTerms values_;
  /// By dimension.
  std::map<std::string, Finder> finders_;
  std::set<std::string> overruled_;
  std::vector<std::string> warnings_;
};

}  // namespace detc::onnx
