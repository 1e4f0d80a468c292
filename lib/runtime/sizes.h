#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bundle/step_queries.h"
#include "runtime/formula_table.h"

namespace detc::runtime {

/// The sizes that a variant's dimensions have been given, those that the last run found, and the
/// shapes that follow from them. Only the constructor and failures allocate.
class Sizes {
 public:
  /// A range starts at its size in `earlier` if it holds that, and otherwise at its upper bound.
  explicit Sizes(const Variant& variant, const DimValues& earlier = {});

  /// Fixed and ranged alike, but not found.
  const DimValues& dims() const { return dims_; }
  /// The ranged and the found, as a `FormulaTable` numbers them.
  std::span<const int64_t> numbered() const { return formulas_.sizes(); }
  int64_t get(std::string_view name) const;
  /// Returns whether the size changed. Either way, it forgets what was found.
  bool set(std::string_view name, int64_t size);

  /// Takes the found dimensions from the `numbered` sizes at the end of a run. Throws if a shape
  /// passes its bound.
  void take_found(std::span<const int64_t> sizes);
  /// Puts the found dimensions, and the axes that depend on them, back at their bounds.
  void forget_found();

  /// Throws if a requirement is not met, or any shape passes its bound.
  void settle();
  /// What the buffer of an input or output must hold: an axis that a run finds has its bound. This
  /// and `type` throw as `settle` does.
  const TensorType& room(size_t slot) {
    settle();
    return rooms_[slot];
  }
  /// The same, but with the axes that the last run found.
  const TensorType& type(size_t slot) { return has_found_ ? found_types_[slot] : room(slot); }

  /// The ranged dimensions, as "batch=2, seq=7".
  std::string describe() const;

 private:
  /// Of a tensor that has `sizes`.
  struct Axis {
    size_t slot;
    size_t axis;
    size_t formula;
    int64_t bound;
  };

  template <class Spec>
  void add_tensor(const Spec& spec);
  int64_t evaluate(const Axis& axis);

  const Variant* variant_;
  DimValues dims_;
  FormulaTable formulas_;
  std::vector<Axis> given_axes_, found_axes_;
  std::vector<TensorType> rooms_, found_types_;
  bool settled_ = false;
  bool has_found_ = false;
};

/// `input "x"` or `output "y"`.
std::string describe_slot(const Variant& variant, size_t slot);

}  // namespace detc::runtime
