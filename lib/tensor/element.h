#pragma once

#include <string>

#include "tensor/tensor.h"

namespace detc {

/// The exact value of an element, whatever its dtype. A `bool` is 0 or 1.
long double value_at(const Tensor& tensor, int64_t element);

/// The shortest text that tells the element from its neighbours: "-3", "0.1", "true", "-inf".
/// Halves are written as the `f32` that they equal, and a NaN other than the canonical one with its
/// bits.
std::string text_at(const Tensor& tensor, int64_t element);

/// "[1,0,2]": where row-major element `element` lies in `shape`.
std::string position_text(const Dims& shape, int64_t element);

/// A whole number in full; any other as the shortest text that gives its `f64` back.
std::string number_text(long double value);

}  // namespace detc
