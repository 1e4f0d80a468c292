#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontend/ir/graph.h"

// Short ways to write the graphs of tests.
namespace detc::test {

/// One entry of "nodes": `node("y", "sum", "'x'", "'axes': [0]")`. Here and below, single quotes
/// stand for double ones.
std::string node(std::string_view name, std::string_view op, std::string_view inputs,
                 std::string_view attributes = {});

/// One entry of "constants": `constant("c", "i32", "[1, 2]")`.
std::string constant(std::string_view name, std::string_view dtype, std::string_view value);

/// One member of "functions": `function("twice", "'a'", {node("b", "add", "'a', 'a'")}, "'b'")`.
/// `more` is any further members, such as "'requires': [...]".
std::string function(std::string_view name, std::string_view inputs,
                     const std::vector<std::string>& nodes, std::string_view outputs,
                     std::string_view more = {});

/// Reads a whole graph.
Graph graph_of(std::string_view json, const DimChoices& dims = {}, Precision precision = {});

/// The text of a graph. `inputs` is like "x f32[n+1,3] ids i32[4]", and `entries` are nodes,
/// constants and functions.
std::string graph_text(std::string_view inputs, const std::vector<std::string>& entries,
                       std::string_view outputs = "'y'");

inline Graph make_graph(std::string_view inputs, const std::vector<std::string>& entries,
                        std::string_view outputs = "'y'", Precision precision = {}) {
  return graph_of(graph_text(inputs, entries, outputs), {}, precision);
}

/// Likewise with dimensions that are ranges: `ranged_graph({{"n", {0, 9}}}, "x f32[n]", ...)`.
inline Graph ranged_graph(const DimRanges& ranges, std::string_view inputs,
                          const std::vector<std::string>& entries, std::string_view outputs = "'y'",
                          Precision precision = {}) {
  return graph_of(graph_text(inputs, entries, outputs), {.ranges = ranges}, precision);
}

/// The live nodes' ops in order, without inputs, constants and splats: "exp add".
std::string ops_of(const Graph& graph);

/// `count` uses of any ops of the graph format, on small tensors of any dtypes, each an output.
Graph random_graph(uint64_t seed, int count = 12);

}  // namespace detc::test
