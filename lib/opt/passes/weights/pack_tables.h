#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Stores a table whose rows are looked up as a product stores its right operand, with a row for
/// each column. It does so if the table is quantised, or if a product has the same constant, as a
/// model's tied embedding is. The bundle then holds one copy, and the few rows that are looked up
/// cost little beside the product.
///
///   before:  y = gather(w[N, K], ids)
///   after:   y = gather(view(packed[N / 16, K, 16]), ids)
Graph pack_tables(const Graph& graph);

}  // namespace detc
