#pragma once

#include <optional>
#include <span>

#include "frontend/ir/graph.h"
#include "opt/independence/dimension.h"

// Integers that hold a slice's position, or the number of slices. Exporters index a tensor with
// them, as in `mask[arange(batch), j]`, where each slice still reads only itself.
namespace detc::independence {

/// Both ends are included.
struct Interval {
  Size low, high;
  bool operator==(const Interval&) const = default;
};

/// Elements of the form `stride * slice + shift + rest`, without overflow. `rest` is harmless: it
/// does not depend on the slice's position or on the number of slices. The default form is that of
/// any harmless value, of any dtype.
struct IntegerForm {
  /// Never negative, and free of the dimension.
  Size stride;
  /// 0, or a size that depends on the dimension.
  Size shift;
  /// Free of the dimension. Always known unless the form is harmless.
  std::optional<Interval> rest;
  /// Unless it is harmless, the first iota or size that it comes from.
  NodeId origin = 0;

  bool is_harmless() const { return stride == 0 && shift == 0; }
  bool operator==(const IntegerForm&) const = default;
};

/// Each of these gives nothing if a position or the count reaches the result in some other form.
class IntegerForms {
 public:
  explicit IntegerForms(const Dimension& dim) : dim_(dim) {}

  /// `form`, once it is computed in `dtype`.
  std::optional<IntegerForm> fitted(IntegerForm form, DType dtype) const;
  /// One that holds for the elements of both.
  static std::optional<IntegerForm> join(const IntegerForm& a, const IntegerForm& b);
  std::optional<IntegerForm> elementwise(Op op, DType dtype,
                                         std::span<const IntegerForm> operands) const;

 private:
  std::optional<Interval> bounds(const IntegerForm& form) const;
  /// Whether a + gap <= b for all elements.
  bool is_below(const IntegerForm& a, const IntegerForm& b, int64_t gap) const;
  std::optional<IntegerForm> compare(Op op, const IntegerForm& a, const IntegerForm& b) const;
  std::optional<IntegerForm> exact(Op op, std::span<const IntegerForm> operands) const;

  const Dimension& dim_;
};

}  // namespace detc::independence
