#pragma once

#include "frontend/onnx/draft/terms.h"

// The activations that other ops use too.
namespace detc::onnx {

inline Term elu(Term x, double alpha) { return select(lt(x, 0), expm1(x) * alpha, x); }
inline Term leaky_relu(Term x, const Arg& slope) { return select(lt(x, 0), x * slope, x); }
inline Term thresholded_relu(Term x, double alpha) { return select(gt(x, alpha), x, 0); }
inline Term hard_sigmoid(Term x, double alpha, double beta) {
  return clamp(fma(x, alpha, beta), 0, 1);
}
inline Term softplus(Term x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
inline Term softsign(Term x) { return x / (1 + abs(x)); }

/// Unlike the format's `log_softmax`, it leaves one maximum out of the sum, so that the logarithm
/// of a probability near 1 keeps its digits. ONNX's tests ask for that.
Term log_softmax(Term x, int64_t axis);

}  // namespace detc::onnx
