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

/// Whether a sum of squares, in `f32` or `f64`, is so small that underflow has spoilt it.
Term squares_vanish(Term sum);
/// A power of two that brings the squares of such a row into range.
constexpr double growth_for_squares(DType dtype) { return dtype == DType::F64 ? 0x1p768 : 0x1p96; }

/// `mean(x)` with its axes kept, also for rows whose sum overflows.
Term guarded_mean(Term x, const Dims& axes);

}  // namespace detc::onnx
