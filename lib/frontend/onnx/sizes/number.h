#pragma once

#include <functional>
#include <optional>
#include <span>

#include "frontend/ir/graph.h"

// Arithmetic on elements that follow from the sizes of a run.
namespace detc::onnx {

struct Number {
  DType dtype = DType::I64;
  /// Set if it is the same at all sizes.
  std::optional<uint64_t> bits;
  /// Otherwise it is this quotient, rounded to `dtype`. Only a float has an `under` above 1.
  Size over;
  Size under = 1;
};

/// Tells whether a formula may rely on a condition.
using Grant = std::function<bool(const Condition&)>;

/// Thrown where no formula gives an element to the bit.
struct NoFormula : std::exception {};

/// `size`, converted to `dtype`.
Number number_of_size(const Size& size, DType dtype, const Grant& grant);
/// The value of an integer or a `bool`. A `u64` too large for a size becomes the largest one.
Size size_of_number(const Number& number);
/// The result of an elementwise op.
Number apply(Op op, DType dtype, std::span<const Number> operands, const Grant& grant);

/// a / b, rounded toward zero, for a positive b.
inline Size truncated_quotient(const Size& a, const Size& b) {
  return max(a, 0) / b - max(-a, 0) / b;
}

}  // namespace detc::onnx
