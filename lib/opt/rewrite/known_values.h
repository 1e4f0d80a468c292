#pragma once

#include <optional>
#include <vector>

#include "frontend/ir/builder.h"

namespace detc {

/// Computes, with the reference interpreter, the values of one builder that depend on no input.
/// All its work together is bounded, so a pass that uses it stays quick on any graph.
class KnownValues {
 public:
  /// `budget` counts elements computed, and the products of dots.
  explicit KnownValues(int64_t budget) : budget_(budget) {}

  /// The bytes of the constants that `value` is made from, or nothing if it is not known.
  std::optional<int64_t> stored_bytes(Value value);
  /// Nothing if the value is not known, or costs more than is left. A large one may be deferred.
  std::optional<Tensor> compute(Value value);

 private:
  /// Of a node with everything under it, counted as a tree.
  struct Cost {
    int64_t work = 0;
    int64_t stored_bytes = 0;
    int depth = 0;
  };

  const std::optional<Cost>& cost_of(Value value);
  std::optional<Cost> estimate(const Node& node, const Builder& builder) const;

  int64_t budget_;
  std::vector<std::optional<Cost>> costs_;
};

}  // namespace detc
