#pragma once

#include "frontend/onnx/draft/site.h"

namespace detc::onnx {

/// The product of x [..., depth] with the columns from `from` to `to` of some weights.
using Projection = std::function<Term(Term x, const Size& from, const Size& to)>;
/// Gives that of one direction of the input W or R, which must be [directions, depth, columns].
using WeightReader = std::function<Projection(size_t input, const Shape& shape, int64_t direction)>;

/// An `LSTM` whose W and R are stored in another way.
Outputs lstm_with(const Site& site, WeightReader read_weights);

}  // namespace detc::onnx
