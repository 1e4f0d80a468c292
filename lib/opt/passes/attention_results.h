#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Lets an attention store its result as its only reader wants it: with its leading axes
/// transposed, reshaped, or rounded to a half.
///
///   before:  a = attention(q, k, v); y = convert(reshape(transpose(a, [0, 2, 1, 3])), bf16)
///   after:   y = attention(q, k, v), with perm = [0, 2, 1, 3], in bf16 and in y's shape
Graph fold_attention_results(const Graph& graph);

}  // namespace detc
