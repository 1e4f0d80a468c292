#pragma once

#include "frontend/onnx/draft/site.h"

namespace detc::onnx {

/// The optional inputs of ONNX Runtime's `Attention`.
struct AttentionInputs {
  std::optional<Term> mask, past, bias, past_length;
};

/// The rest of that op, with the node's attributes, once it has projected its input to `qkv`:
/// floats of (B, T, the widths of Q, K and V together). Gives the output and the present.
Outputs attend_projected(const Site& site, Term qkv, const AttentionInputs& inputs);

}  // namespace detc::onnx
