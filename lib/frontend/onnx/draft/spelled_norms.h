#pragma once

#include "frontend/onnx/draft/draft.h"

namespace detc::onnx {

/// Exporters spell a norm out in small ops, and its sum of squares can then overflow, which makes
/// the row's quotients zero. If `term` divides by the length or the deviation of rows, or
/// multiplies by its reciprocal, this gives `term` in the rows where that is finite, and in the
/// others the quotient of steps that cannot overflow. Any other term is returned as it is.
Term guard_norm(Term term);

/// The terms of a reduction that only matters in the rows where `finite`, a result of `is_finite`,
/// is false. They are zeros in the others, which lets a kernel skip them.
Term rare_terms(Term finite, Term terms);

/// `mean(x)` with its axes kept, also for rows whose sum overflows.
Term guarded_mean(Term x, const Dims& axes);

}  // namespace detc::onnx
