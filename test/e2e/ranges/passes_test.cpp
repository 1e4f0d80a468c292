#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "support/text.h"

namespace detc::test {
namespace {

/// Each pair is the sizes of m and n.
std::vector<DimValues> at(const std::vector<std::pair<int64_t, int64_t>>& pairs) {
  std::vector<DimValues> sizes;
  sizes.reserve(pairs.size());
  for (const auto& [m, n] : pairs) sizes.push_back({{"m", m}, {"n", n}});
  return sizes;
}

CompileOptions two_targets() { return {.targets = {"host", "sm_80"}}; }

TEST_CASE("reductions and dots that are cut at their bounds keep their bits at short lengths") {
  const std::string graph =
      graph_text("x f32[m,n] z f32[n,2]",
                 {node("s", "sum", "'x'", "'axes': [1]"), node("v", "var", "'z'", "'axes': [0]"),
                  node("p", "matmul", "'x', 'z'")},
                 "'s', 'v', 'p'");
  CHECK(ranged_disagreement(graph, {{"m", {0, 3}}, {"n", {0, 70000}}},
                            at({{2, 0}, {0, 5}, {3, 1}, {2, 1024}, {2, 1025}, {1, 65537}}),
                            two_targets()) == "");
}

TEST_CASE("no load reaches into a tensor that is empty") {
  const std::string graph = graph_text(
      "table f32[m,200] ids i32[n] x f32[1,200] one f32[min(n,1),200] start i32[]",
      {node("rows", "take", "'table', 'ids'"), node("a", "concat", "'rows', 'x'", "'axis': 0"),
       node("t", "transpose", "'one'", "'perm': [1, 0]"),
       node("b", "pad", "'t', 1", "'low': [0, 1], 'high': [0, 0]"),
       node("c", "sum", "'one'", "'axes': [0]"),
       node("same", "broadcast", "'start'", "'shape': ['n']"),
       node("copies", "take", "'table', 'same'"), node("d", "sum", "'copies'", "'axes': [0]")},
      "'a', 'b', 'c', 'd'");
  CHECK(ranged_disagreement(graph, {{"m", {0, 4}}, {"n", {0, 4}}}, at({{0, 0}, {3, 0}, {2, 3}}),
                            two_targets()) == "");
}

TEST_CASE("parts, updates and gathers lie at ranged places") {
  const std::string graph =
      graph_text("p f32[2,m] q f32[2,n] table f32[40,2] at i32[]",
                 {node("many", "concat", "'p', 'q', 'q', 'p', 'q'", "'axis': 1"),
                  node("both", "concat", "'p', 'q'", "'axis': 1"),
                  node("updated", "dynamic_update_slice", "'both', 'q', 'at', 'at'"),
                  node("i", "iota", "", "'shape': ['n'], 'dtype': 'i64'"),
                  node("past", "size", "", "'value': 'm'"), node("places", "add", "'i', 'past'"),
                  node("rows", "take", "'table', 'places'")},
                 "'many', 'updated', 'rows'");
  CHECK(ranged_disagreement(graph, {{"m", {0, 20}}, {"n", {0, 20}}},
                            at({{0, 0}, {0, 3}, {5, 0}, {1, 1}, {20, 17}}), two_targets()) == "");
}

TEST_CASE("packed weights are cut and repeated by ranged sizes") {
  const std::string graph =
      graph_text("x f32[m,3,n]",
                 {node("i", "iota", "", "'shape': [1600], 'dtype': 'f32'"),
                  node("sines", "sin", "'i'"), node("w", "reshape", "'sines'", "'shape': [40, 40]"),
                  node("cut", "slice", "'w'", "'start': [0, 0], 'stop': ['n', 'n']"),
                  node("a", "matmul", "'x', 'cut'"),
                  node("narrow", "slice", "'w'", "'start': [0, 0], 'stop': [40, 3]"),
                  node("b", "matmul", "'narrow', 'x'")},
                 "'a', 'b'");
  CHECK(ranged_disagreement(graph, {{"m", {0, 3}}, {"n", {0, 40}}},
                            at({{1, 0}, {1, 1}, {3, 17}, {2, 40}}), two_targets()) == "");
}

TEST_CASE("kernels whose bounds pass 32 bits stay whole, and are right at small sizes") {
  const std::string graph = graph_text(
      "x i32[m,n]",
      {node("t", "transpose", "'x'", "'perm': [1, 0]"), node("s", "sum", "'x'", "'axes': [1]")},
      "'t', 's'");
  const DimRanges ranges{{"m", {0, 1 << 23}}, {"n", {0, 1000}}};
  CHECK(ranged_disagreement(graph, ranges, at({{0, 1}, {3, 70}, {65, 2}}), two_targets()) == "");
  const CompiledGraph compiled(graph_of(graph, {.ranges = ranges}), {.targets = {"sm_80"}});
  CHECK_LT(compiled.plan().launches.size(), 10);
  for (const Launch& launch : compiled.plan().launches) CHECK_EQ(launch.index_bits, 64);
}

TEST_CASE("many ranged kernels of different shapes share launches") {
  std::string inputs;
  std::vector<std::string> entries, outputs;
  for (int i = 0; i < 18; ++i) {
    const std::string x = cat("'x", i, '\''), y = cat('y', i);
    inputs += cat('x', i, " f32[m+", i, ",n+", i % 5, "] ");
    entries.push_back(i % 3 == 2 ? node(y, "transpose", x, "'perm': [1, 0]")
                                 : node(y, "sum", x, cat("'axes': [", i % 3, ']')));
    outputs.push_back(cat('\'', y, '\''));
  }
  inputs.pop_back();
  CHECK(ranged_disagreement(graph_text(inputs, entries, join(outputs)),
                            {{"m", {0, 1000}}, {"n", {0, 1000}}}, at({{0, 0}, {1, 70}, {40, 3}}),
                            two_targets()) == "");
}

}  // namespace
}  // namespace detc::test
