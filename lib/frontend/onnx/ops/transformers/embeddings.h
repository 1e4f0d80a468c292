#pragma once

#include "frontend/onnx/draft/site.h"

namespace detc::onnx {

/// Gives in `f32` what `stored` stands for: rows of the table that is the node's input 2, 3 or 4,
/// or the whole of its input 5 or 6.
using Decoder = std::function<Term(size_t input, Term stored)>;

/// ONNX Runtime's `EmbedLayerNormalization` of the node's first 8 inputs. Gives the output, the
/// number of tokens in each row, and the sum before its norm.
Outputs normalised_embeddings(const Site& site, DType result, const Decoder& decode,
                              std::optional<Term> positions = {});

}  // namespace detc::onnx
