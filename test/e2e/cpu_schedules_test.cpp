#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "support/text.h"
#include "target/host.h"

// Schedules that only CPUs have, at sizes that would take the stand-in driver long.
namespace detc::test {
namespace {

std::string on_cpus(const Graph& graph, Values values = Values::Ordinary) {
  return disagreement(graph, seeded_inputs(graph, 1, values),
                      {.targets = cpu::supported_targets()});
}

TEST_CASE("results that bypass the caches keep every bit, whatever their rows' alignment") {
  CHECK(on_cpus(make_graph("a f32[2053,1] b f32[2051]", {node("y", "add", "'a', 'b'")})) == "");
  CHECK(on_cpus(make_graph("x f32[4100,1027]",
                           {node("m", "reduce_max", "'x'", "'axes': [1], 'keepdims': true"),
                            node("y", "sub", "'x', 'm'")})) == "");
  CHECK(on_cpus(make_graph("x f32[2,2097169]", {node("y", "cumsum", "'x'", "'axis': 1")})) == "");
}

TEST_CASE("whole pieces of a long scan keep every bit in each width") {
  for (const char* dtype : {"f32", "bf16", "f64", "i8"}) {
    for (const int length : {65'536, 140'001}) {
      CAPTURE(cat(dtype, ' ', length));
      CHECK(on_cpus(make_graph(cat("x ", dtype, "[2,", length, ']'),
                               {node("y", "cumsum", "'x'", "'axis': 1")})) == "");
    }
  }
}

TEST_CASE("a scatter that two tasks sift keeps each slot's order") {
  for (const auto& [dtype, op, slots] :
       {std::tuple("f32", "segment_sum", 8193), std::tuple("bf16", "segment_sum", 8192),
        std::tuple("i32", "segment_max", 9000)}) {
    CAPTURE(dtype);
    // The cubes crowd into a few slots, whose chains have several runs. Some are out of range.
    Graph graph = make_graph(
        cat("u ", dtype, "[70001] i i32[70001]"),
        {node("s", "mul", "'i', 'i'"), node("c", "mul", "'s', 'i'"), node("ids", "shr", "'c', 16"),
         node("y", op, "'u', 'ids'", cat("'num_segments': ", slots))});
    const CompiledGraph compiled(graph, {.targets = {"x86-64-v3"}});
    CHECK(compiled.plan("x86-64-v3").launches.back().kernel.starts_with("sifted_scatter"));
    graph.inputs[1].range = {-50, 900};
    CHECK(on_cpus(graph) == "");
  }
}

TEST_CASE("a window's rows are packed across the ends of runs") {
  for (const int channels : {3, 8, 20, 37, 96, 300, 512}) {
    CAPTURE(channels);
    CHECK(on_cpus(make_graph(cat("x f32[1,", channels, ",5,6] w f32[18,", channels, ",3,3]"),
                             {node("y", "conv", "'x', 'w'", "'padding': [[1, 1], [2, 0]]")})) ==
          "");
  }
}

TEST_CASE("short lines are interleaved from vectors that lie across them") {
  const std::vector<std::string> nodes = {
      node("t", "transpose", "'x'", "'perm': [0, 2, 1]"), node("y", "gt", "'t', 0"),
      node("z", "pad", "'t', 1", "'low': [0, 2, 0], 'high': [0, 1, 1]")};
  for (const char* input : {"x f32[2,3,37]", "x u8[1,2,64]", "x i64[3,6,21]", "x f16[1,4,5000]"}) {
    CAPTURE(input);
    CHECK(on_cpus(make_graph(input, nodes, "'t', 'y', 'z'")) == "");
  }
  CHECK(ranged_disagreement(graph_text("x f32[2,3,n]", nodes, "'t', 'z'"), {{"n", {0, 40}}},
                            {{{"n", 0}}, {{"n", 5}}, {{"n", 16}}, {{"n", 37}}}) == "");
}

TEST_CASE("a pool of bytes fills its vectors with them") {
  for (const char* input : {"x u8[5,6,150]", "x i8[5,6,64]", "x bool[5,6,70]"}) {
    CAPTURE(input);
    CHECK(on_cpus(make_graph(input, {node("y", "reduce_window", "'x'",
                                          "'combine': 'max', 'window': [3, 2, 1], "
                                          "'padding': [[1, 1], [0, 1], [0, 0]]")})) == "");
  }
}

TEST_CASE("a transposed left operand is packed along its rows") {
  for (const int rows : {7, 64, 301}) {
    CAPTURE(rows);
    CHECK(on_cpus(make_graph(cat("a f32[530,", rows, "] b f32[530,150]"),
                             {node("y", "dot", "'a', 'b'",
                                   "'lhs_contracting': [0], 'rhs_contracting': [0]")})) == "");
  }
}

}  // namespace
}  // namespace detc::test
