#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "frontend/ir/builder.h"
#include "tensor/deferred.h"

// A weight is cheap elementwise arithmetic on constants, under views that rearrange, repeat and
// join them. None of it depends on a size that is chosen at run time. docs/internals/weights.md
// says how weights are stored.
namespace detc {

/// A weight whose views have been moved down to its constants, which are the leaves.
struct Weight {
  /// An elementwise op, or Constant.
  Op op = Op::Constant;
  DType dtype = DType::F32;
  std::vector<Weight> operands;
  /// Of a leaf: its element at `position` is `stored[position / repeats]`. `stored` is a constant
  /// under views that repeat nothing.
  Value stored;
  Dims repeats;

  bool is_leaf() const { return op == Op::Constant; }
  /// Whether it is a leaf of bytes, with one for each element of a matrix.
  bool is_codes() const;
  /// Whether some leaf has an integer of one or two bytes for each element of a matrix.
  bool has_codes() const;
  /// What it stores, if it has no arithmetic but a widening, and repeats nothing.
  std::optional<Value> narrow() const;
};

/// Whether `v` is a view of one operand whose positions do not depend on sizes.
bool is_fixed_view(Value v);

/// `v` as a weight, if it is one. It may add nodes to v's builder.
std::optional<Weight> find_weight(Value v);

/// `Weight::narrow`, if `v` is a weight.
std::optional<Value> narrow_weight(Value v);

/// Each element of `stored` as many times in a row as `repeats` says, up to `shape`.
Value repeated(Value stored, const Dims& repeats, const Shape& shape);

/// Computes the weight from the value that `stored` gives each leaf. `shortcut` may give the value
/// of any other part.
Value assembled(const Weight& weight, const Shape& shape,
                const std::function<Value(const Weight& leaf)>& stored,
                const std::function<std::optional<Value>(const Weight&)>& shortcut = {});

/// Gives the elements of values that depend on constants alone, all of one builder. Large ones are
/// deferred.
class Contents {
 public:
  Tensor operator()(Value v);
  /// A range that holds all of v's bytes, or one that already needs all 8 bits. Codes that many
  /// values share are read once.
  IntegerRange range_of_codes(Value v);

 private:
  /// What slices are cut from, so that a stack of weights is never rearranged for each.
  std::map<NodeId, Tensor> sliced_;
  /// By identity, which holds while the tensor lives.
  std::map<std::string, std::pair<Tensor, IntegerRange>> ranges_;
};

}  // namespace detc
