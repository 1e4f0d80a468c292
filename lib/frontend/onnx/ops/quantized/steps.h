#pragma once

#include "frontend/onnx/draft/narrow.h"
#include "frontend/onnx/draft/site.h"

// What the lowerings of quantised ops share. docs/onnx-quantized.md gives their steps.
namespace detc::onnx {

/// How the codes of a tensor stand for numbers: (code - zero) * scale.
struct Grid {
  Term scale;
  std::optional<Term> zero;
};

/// The input, which must have one element, as a scalar.
Term single(const Site& site, size_t input);
/// The grid of a whole tensor. Its zero point may be absent.
Grid read_grid(const Site& site, size_t scale, size_t zero);

/// A parameter of one element, or of one for each place on an axis. Those of a higher rank
/// broadcast as they are.
Term on_axis(Term parameter, int64_t axis, int64_t rank);
/// A parameter of each block along an axis, as one of each of its `length` places.
Term over_blocks(Term parameter, int64_t axis, int64_t block, const Size& length);

/// x less its zero point, in `i32`, or in `i64` if x has 32 bits or more.
Term centred(Term x, std::optional<Term> zero);
/// In `f32`, or in `f64` if the scale is.
Term dequantized(Term x, const Grid& grid);
/// round(scaled) + zero, saturated to `type`, or else to the zero point's dtype.
Term quantized(Term scaled, Term zero, const ElementType& type);
Term quantized(Term scaled, Term zero);

struct DynamicCodes {
  Term codes;
  Grid grid;
};
/// x in `u8`, on the grid that spans its elements and 0.
DynamicCodes dynamically_quantized(Term x);

/// A factor of an integer product: x less its zero point, which may vary along `axis`.
Term factor(Term x, std::optional<Term> zero, int64_t axis);
/// The product of quantised matrices as floats: exact sums, times the product of the scales. Those
/// broadcast against the result.
Term scaled_matmul(Term a, const Grid& a_grid, Term b, const Grid& b_grid);

/// Runs `op` on (N, C, spatial...), where x and the result may have their channels last.
Term with_channels_first(Term x, bool channels_last, const std::function<Term(Term)>& op);

}  // namespace detc::onnx
