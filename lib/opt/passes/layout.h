#pragma once

#include "frontend/ir/graph.h"

namespace detc {

/// Keeps tensors in the order of axes in which dots write them, by moving transposes down past
/// whatever reads them, until they cancel. Between convolutions, channels thus stay innermost.
///
///   before:  y = conv(relu(conv(x)))      dot, transpose, relu, transpose, dot
///   after:                                dot, relu, dot
///
/// It also gives each convolution the form that suits its input: see convolutions.h.
Graph assign_layouts(const Graph& graph);

}  // namespace detc
