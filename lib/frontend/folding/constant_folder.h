#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "frontend/ir/builder.h"

namespace detc {

/// Computes, with the reference interpreter, the values of one builder that are constant.
/// All its work together is bounded, so that asking for a huge value fails quickly.
class ConstantFolder {
 public:
  enum class Results : uint8_t {
    /// Each value is computed once and kept, so a request pays only for what is new. This suits an
    /// importer, which asks for many small values that build on each other.
    Kept,
    /// Nothing is kept, a large value may be deferred, and a request pays for its whole tree. This
    /// suits a pass, which puts the results into the graph and meets whole weights.
    Deferred,
  };

  /// `budget` counts elements computed, and the products of dots.
  ConstantFolder(int64_t budget, Results results)
      : budget_(static_cast<double>(budget)), results_(results) {}

  /// Whether it depends on no input, loop or branch, and on no size that is set at run time.
  bool is_constant(Value value);
  /// The place among the graph's inputs of one that `value` depends on, if there is one.
  std::optional<int64_t> input_behind(Value value);
  /// The bytes of the constants that `value` is made from, or nothing if it is not constant.
  std::optional<int64_t> stored_bytes(Value value);
  /// Nothing if the value is not constant, or if its work and the work done so far would pass
  /// `share` of the budget.
  std::optional<Tensor> compute(Value value, double share = 1);

 private:
  /// Of a node with everything under it, counted as a tree.
  struct Tree {
    std::optional<int64_t> input;
    bool is_constant = true;
    int64_t stored_bytes = 0;
    int depth = 0;
    /// Only counted for deferred results.
    double work = 0;
  };

  const Tree& tree_of(Value value);
  double work_of(Value value) const;
  /// The nodes to compute for `value`, once their work is paid for. Nothing if that passes `limit`.
  std::optional<std::set<NodeId>> afford(Value value, double limit);

  double budget_;
  Results results_;
  double spent_ = 0;
  std::vector<Tree> trees_;
  std::unordered_map<NodeId, Tensor> computed_;
};

}  // namespace detc
