#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bundle/manifest.h"
#include "runtime/formula_table.h"

namespace detc::runtime {

/// The sizes that a variant's dimensions have been given, and the shapes that follow from them.
/// Only the constructor and failures allocate.
class Sizes {
 public:
  /// A range starts at its size in `earlier` if it holds that, and otherwise at its upper bound.
  explicit Sizes(const Variant& variant, const DimValues& earlier = {});

  /// Fixed and ranged alike.
  const DimValues& dims() const { return dims_; }
  int64_t get(std::string_view name) const;
  /// Returns whether the size changed.
  bool set(std::string_view name, int64_t size);

  /// The first requirement that the sizes do not meet, or null.
  const Requirement* unmet() const;
  /// The type of an input or output. Throws if a requirement is not met, or any shape passes its
  /// bound.
  const TensorType& type(size_t slot) {
    settle();
    return types_[slot];
  }
  /// Throws as `type` does.
  void settle();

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

  const Variant* variant_;
  DimValues dims_;
  FormulaTable formulas_;
  std::vector<Axis> axes_;
  std::vector<TensorType> types_;
  bool settled_ = false;
};

/// `input "x"` or `output "y"`.
std::string describe_slot(const Variant& variant, size_t slot);

}  // namespace detc::runtime
