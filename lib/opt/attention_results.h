#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Lets an attention store its result as its only reader wants it: with its leading axes
/// transposed, or rounded to a half.
///
///   before:  a = attention(q, k, v); y = convert(reshape(transpose(a, [0, 2, 1, 3])), bf16)
///   after:   a = attention(q, k, v), perm = [0, 2, 1, 3], in bf16; y = reshape(a)
Graph fold_attention_results(const Graph& graph);

}  // namespace detc
