#pragma once

#include <string>

namespace detc {

/// A JSON Schema (draft 7) of the graph format, made from the op table. It accepts every graph
/// that the reader does. What needs shapes, dtypes or other entries is left to the reader.
std::string graph_schema();

}  // namespace detc
