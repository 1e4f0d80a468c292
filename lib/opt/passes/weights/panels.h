#pragma once

#include "opt/rewrite/stacks.h"
#include "opt/rewrite/weights.h"
#include "opt/rewrite/wholes.h"

// A right operand [B, K, N] is stored in *panels* [B, N / 16, K, 16], in which kernels read it from
// start to end. Views lead back to the operand.
namespace detc {

/// Whether an operand with this many columns is padded to whole panels. If not, it is one panel.
bool fills_panels(int64_t columns);

/// Kernels vectorise along the columns, so such a product is transposed first.
inline bool has_one_column(const ValueType& product) {
  return product.shape[2] == 1 && product.shape[1].high() > 1;
}

/// The weight that a right operand is, or is cut from to a ranged size, or is chosen from.
struct WholeOperand {
  Weight weight;
  Shape shape;
  std::optional<Stack> stack;

  /// The operand's part, which has this shape, of a value that stands for the weight.
  Value part(Value whole, const Shape& wanted) const {
    return stack ? stack->chosen(whole) : part_of(whole, wanted);
  }
};
std::optional<WholeOperand> whole_operand(Value operand, Wholes& wholes);

/// The matrices [B, K, columns] that `panels` holds.
Value out_of_panels(Value panels, const Size& columns);

/// A constant with what `pack` makes of `matrices`. If those join whole panels, it is still a
/// concatenation, so that a variant that leaves them apart finds each inside it.
Value packed_by_parts(Value matrices, Contents& contents, const std::function<Value(Value)>& pack);

/// The weight with each of its leaves in panels of its own dtype.
Value in_own_panels(const Weight& weight, const Shape& shape, Contents& contents);
/// Likewise, but codes get only the bits that they need.
Value in_panels(const Weight& weight, const Shape& shape, Contents& contents);

}  // namespace detc
