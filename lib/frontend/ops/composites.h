#pragma once

#include "frontend/ir/builder.h"

// Ops that are fixed sequences of primitives. docs/numerics.md gives their steps, which never
// change. All but `relu` take floats, and compute halves in `f32`.
namespace detc {

/// The result of reducing `axes`, put back on each element of `shape`.
Value spread(Value reduced, const Shape& shape, const Dims& axes);

/// Powers of two for the rows of a norm that overflow. They bring any finite row so low that its
/// sum fits, or the sum of its squared deviations.
inline constexpr double kShrinkForSums = 0x1p-48;
constexpr double shrink_for_squares(DType dtype) {
  return dtype == DType::F64 ? 0x1p-536 : 0x1p-88;
}

Value mean(Value x, const Dims& axes);
/// The divisor is the number of terms less `correction`, and at least 0.
Value variance(Value x, const Dims& axes, double correction);
Value standard_deviation(Value x, const Dims& axes, double correction);
Value softmax(Value x, int64_t axis);
Value log_softmax(Value x, int64_t axis);
/// Over the last axis. `scale` and `bias` have x's type.
Value layer_norm(Value x, Value scale, Value bias, double epsilon);
Value rms_norm(Value x, Value scale, double epsilon);
Value relu(Value x);
Value silu(Value x);
Value gelu(Value x);
Value gelu_tanh(Value x);

}  // namespace detc
