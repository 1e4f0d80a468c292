#pragma once

#include <string>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc::test {

/// The numbers, converted from `f64`.
Tensor tensor_of(const TensorType& type, const std::vector<double>& numbers);

/// The type and every element: "f32[2] 1 -0".
std::string show(const Tensor& tensor);

enum class Values {
  /// Floats in [-2, 2) that use every bit, so that the order of a sum shows; integers in [-2, 8).
  Ordinary,
  /// One in four is instead a zero, an infinity, an odd NaN, a subnormal, an extreme or any bits.
  Special,
};

Tensor seeded_tensor(const TensorType& type, uint64_t seed, Values values = Values::Special);
/// An input that has a range is drawn from it.
std::vector<Tensor> seeded_inputs(const Graph& graph, uint64_t seed,
                                  Values values = Values::Special);

/// Empty if the types and bits are equal, and otherwise the first difference in words.
std::string first_difference(const std::vector<Tensor>& got, const std::vector<Tensor>& wanted);

}  // namespace detc::test
