#include "opt/rewrite/integer_bounds.h"

#include <doctest/doctest.h>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "opt/rewrite/index_extents.h"
#include "support/text.h"
#include "tensor/element.h"

namespace detc::test {
namespace {

std::string extents(std::string_view inputs, const std::vector<std::string>& entries) {
  std::vector<std::string> found;
  for (const auto& extent : find_index_extents(make_graph(inputs, entries))) {
    found.push_back(extent ? cat(*extent) : "-");
  }
  return join(found, " ");
}

TEST_CASE("bounds hold every element of random graphs") {
  int narrowed = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    const Graph graph = random_graph(seed);
    const std::vector<ValueRange> bounds = find_integer_bounds(graph);
    const std::vector<Tensor> results = evaluate(graph, seeded_inputs(graph, seed));
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_float(results[i].type().dtype)) continue;
      const auto [low, high] = bounds[graph.results[i]];
      narrowed += high - low > 2 && high - low < 256;
      bool inside = true;
      for (int64_t at = 0; at < results[i].type().elements(); ++at) {
        inside = inside && value_at(results[i], at) >= low && value_at(results[i], at) < high;
      }
      INFO("seed ", seed, ", output ", i);
      CHECK(inside);
    }
  }
  CHECK_GT(narrowed, 0);
}

TEST_CASE("an input's extent is that of the smallest table that it indexes") {
  CHECK_EQ(extents("t f32[9,2] ids i64[3]", {node("y", "take", "'t', 'ids'")}), "- 9");
  CHECK_EQ(extents("t f32[9] u f32[5] ids i32[3]",
                   {node("a", "take", "'t', 'ids'"), node("b", "take", "'u', 'ids'"),
                    node("y", "add", "'a', 'b'")}),
           "- - 5");
  CHECK_EQ(extents("t f32[9] ids i32[2,2]",
                   {node("flat", "reshape", "'ids'", "'shape': [4]"),
                    node("next", "add", "'flat', 2"), node("y", "take", "'t', 'next'")}),
           "- 7");
  CHECK_EQ(
      extents("x f32[4] ids i32[4]", {node("y", "segment_sum", "'x', 'ids'", "'num_segments': 6")}),
      "- 6");
  CHECK_EQ(extents("cache f32[8] u f32[3] at i32[]",
                   {node("y", "dynamic_update_slice", "'cache', 'u', 'at'")}),
           "- - 6");
  CHECK_EQ(extents("t f32[9] mask i32[3]", {node("places", "cumsum", "'mask'", "'axis': 0"),
                                            node("y", "take", "'t', 'places'")}),
           "- -");
}

TEST_CASE("an extent passes back through arithmetic, but not to a mask") {
  const auto through = [](std::string_view inputs, const char* op, const char* operands) {
    return extents(cat("t f32[9] ", inputs),
                   {node("j", op, operands), node("y", "take", "'t', 'j'")});
  };
  CHECK_EQ(through("ids i32[3]", "sub", "'ids', 1"), "- 10");
  CHECK_EQ(through("ids i32[3]", "add", "'ids', -1"), "- 10");
  CHECK_EQ(through("ids i32[3]", "mul", "2, 'ids'"), "- 5");
  CHECK_EQ(through("ids i32[3]", "div", "'ids', 2"), "- 18");
  CHECK_EQ(through("ids i32[3]", "rem", "'ids', 9"), "- 9");
  CHECK_EQ(through("ids i32[3] keep i32[3]", "mul", "'keep', 'ids'"), "- 9 -");
  CHECK_EQ(through("padMask i32[3] ids i32[3]", "mul", "'padMask', 'ids'"), "- - 9");
  CHECK_EQ(through("mask i32[3]", "mul", "'mask', 2"), "- -");
  CHECK_EQ(extents("t f32[9] keep i32[3]",
                   {node("sums", "cumsum", "'keep'", "'axis': 0"),
                    node("j", "mul", "'keep', 'sums'"), node("y", "take", "'t', 'j'")}),
           "- -");
}

TEST_CASE("a remainder does not narrow an index") {
  CHECK_EQ(extents("t f32[9] u f32[4] ids i32[3]",
                   {node("a", "take", "'t', 'ids'"), node("j", "rem", "'ids', 4"),
                    node("b", "take", "'u', 'j'"), node("y", "add", "'a', 'b'")}),
           "- - 9");
}

TEST_CASE("an extent follows the sizes of its tables") {
  const auto extent = [](const std::vector<std::string>& entries) {
    const Graph graph =
        ranged_graph({{"m", {1, 9}}, {"n", {1, 9}}}, "ids i64[m] t f32[n] u f32[m+n]", entries);
    return to_string(find_index_extents(graph)[0].value_or(-1));
  };
  CHECK_EQ(extent({node("y", "take", "'t', 'ids'")}), "n");
  CHECK_EQ(extent({node("a", "take", "'u', 'ids'"), node("b", "take", "'t', 'ids'"),
                   node("y", "add", "'a', 'b'")}),
           "n");
  CHECK_EQ(extent({node("i", "iota", "", "'shape': ['m'], 'dtype': 'i64'"),
                   node("j", "add", "'ids', 'i'"), node("y", "take", "'u', 'j'")}),
           "n + 1");
}

/// The extent of "p", in a loop of n turns whose state starts as that, and that stacks "row".
std::string extent_in_loop(const std::vector<std::string>& body, std::string_view next = "'at'") {
  const Graph graph =
      ranged_graph({{"n", {1, 9}}}, "p i64[] t f32[20]",
                   {function("step", "'at', 't'", body, cat(next, ", 'row'")),
                    node("['last', 'y']", "scan", "'p', 't'",
                         "'body': 'step', 'carried': 1, 'scanned': 0, 'length': 'n'")});
  const std::optional<Size> extent = find_index_extents(graph)[0];
  if (!extent) return "-";
  return cat(extent->at({{"n", 1}}), ' ', extent->at({{"n", 9}}));
}

TEST_CASE("an extent leaves room for all turns of a loop, and has no found dimension") {
  const std::string lookup = node("row", "take", "'t', 'at'");
  CHECK_EQ(extent_in_loop({lookup}), "20 20");
  CHECK_EQ(extent_in_loop({lookup, node("next", "add", "'at', 2")}, "'next'"), "20 4");
  CHECK_EQ(extent_in_loop({lookup, node("next", "add", "'at', 3")}, "'next'"), "20 1");
  CHECK_EQ(extent_in_loop({node("i", "turn", ""), node("j", "add", "'at', 'i'"),
                           node("row", "take", "'t', 'j'")}),
           "20 12");
  CHECK_EQ(extent_in_loop({node("row", "neg", "'t'")}), "-");
}

TEST_CASE("an extent passes back through branches, stacks and states") {
  CHECK_EQ(extents("t f32[9] c bool[] a i32[2] b i32[2]",
                   {function("left", "'a', 'b'", {}, "'a'"),
                    function("right", "'a', 'b'", {node("d", "add", "'b', 1")}, "'d'"),
                    node("j", "if", "'c', 'a', 'b'", "'then': 'left', 'else': 'right'"),
                    node("y", "take", "'t', 'j'")}),
           "- - 9 8");
  const auto of_scan = [](const std::string& step, std::string_view table) {
    return extents("t f32[9] first i32[] ids i32[4]",
                   {step,
                    node("['last', 'rows']", "scan", "'first', 'ids', 't'",
                         "'body': 'step', 'carried': 1, 'scanned': 1"),
                    node("y", table.empty() ? "neg" : "take", cat(table, "'rows'"))});
  };
  CHECK_EQ(of_scan(function("step", "'at', 'id', 't'", {node("row", "take", "'t', 'at'")},
                            "'id', 'row'"),
                   ""),
           "- 9 9");
  CHECK_EQ(of_scan(function("step", "'at', 'id', 't'", {}, "'at', 'id'"), "'t', "), "- - 9");
  CHECK_EQ(extents("k i32[] ids i32[2]", {node("m", "measure", "'k'", "'min': 3, 'max': 9"),
                                          node("t", "iota", "", "'dtype': 'f32', 'shape': ['m']"),
                                          node("y", "take", "'t', 'ids'")}),
           "- 3");
}

}  // namespace
}  // namespace detc::test
