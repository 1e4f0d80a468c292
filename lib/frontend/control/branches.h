#pragma once

#include <string>
#include <vector>

#include "frontend/ir/builder.h"

namespace detc {

/// Builds two branches, of which a run takes one.
///
///   Branches branches(builder, "y", truth_of(flag, "flag"));
///   const Value a = ...;
///   branches.otherwise();
///   const Value b = ...;
///   const Value y = branches.join("y", a, b);
class Branches {
 public:
  /// Enters the branch that is taken where `condition`, which is 1 or 0, is 1.
  Branches(Builder& builder, const std::string& name, const Size& condition);
  Branches(const Branches&) = delete;
  Branches& operator=(const Branches&) = delete;
  /// Leaves both, also after a failure.
  ~Branches() { builder_.set_region(outside_); }

  void otherwise() { builder_.set_region(then_ + 1); }
  /// Leaves both, and gives the value of the one that ran. Fails unless they have one dtype and one
  /// rank. An axis on which they differ gets a found dimension, which like axes share.
  Value join(const std::string& name, Value then, Value otherwise);

 private:
  Size join(const std::string& name, int64_t axis, const Size& then, const Size& otherwise);

  Builder& builder_;
  RegionId outside_, then_;
};

}  // namespace detc
