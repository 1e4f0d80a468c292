#pragma once

#include "frontend/onnx/draft/draft.h"

namespace detc::onnx {

/// If `term` divides by something that `f16` steps compute from sums of products, or multiplies by
/// its reciprocal, this gives `term` in the rows where those steps stay finite, and in the others
/// the result of the same steps in `f32`. Any other term is returned as it is.
Term guard_half_quotient(Term term);

}  // namespace detc::onnx
