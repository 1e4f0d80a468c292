#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Joins small products that share their left operands, and whose right operands are weights of one
/// form, into one wider dot. Columns do not depend on each other, so every bit stays.
///
///   before:  q = dot(x, wq) + bq; k = dot(x, wk) + bk
///   after:   m = dot(x, [wq wk]) + [bq bk]; q = slice(m); k = slice(m)
///
/// Dots merge only if the same elementwise steps follow them, and only if no slice then needs a
/// kernel of its own.
Graph merge_dots(const Graph& graph);

}  // namespace detc
