#include <doctest/doctest.h>

#include "e2e/ranges/thresholds.h"
#include "opt/pipeline.h"
#include "support/text.h"

namespace detc::test {
namespace {

constexpr std::string_view kRows =
    "'update_window_dims': [1], 'inserted_window_dims': [0], "
    "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1";

/// Scatters e rows into n. Drawn indices hit a few slots often. With a `stride` they are spread
/// over all slots, and one more.
std::string row_scatter(std::string_view dtype, std::string_view columns, std::string_view combine,
                        int64_t stride = 0) {
  return graph_text(
      cat("x ", dtype, "[n,", columns, "] i i64[e] u ", dtype, "[e,", columns, ']'),
      {node("turn", "iota", "", "'dtype': 'i64', 'shape': ['e']"),
       node("step", "mul", cat("'turn', ", stride)), node("far", "add", "'i', 'step'"),
       node("slots", "size", "", "'value': 'n + 1'"), node("at", "rem", "'far', 'slots'"),
       node("y", "scatter", "'x', 'at', 'u'", cat("'combine': '", combine, "', ", kRows))});
}

const DimRanges kRanges = {{"n", {0, 3000}}, {"e", {0, 200'000}}, {"c", {0, 300}}};

TEST_CASE("a float sum takes ranged slots, updates and columns") {
  const std::vector<Dims> sizes = {{300, 900, 67}, {0, 5, 3},    {5, 0, 3},   {5, 5, 0},
                                   {1, 1, 1},      {1, 600, 16}, {9, 17, 17}, {2000, 40, 300},
                                   {3, 255, 2},    {3, 256, 2}};
  CHECK(ranged_disagreement(row_scatter("f32", "c", "add", 7), kRanges,
                            sizes_of({"n", "e", "c"}, sizes)) == "");
}

TEST_CASE("a hot slot is chained on as many levels as the run needs") {
  const std::vector<Dims> sizes = {{1, 140'000}, {9, 0}, {9, 1}, {1, 520}, {9, 3000}, {900, 255}};
  for (const std::string columns : {"1", "4"}) {
    CAPTURE(columns);
    CHECK(ranged_disagreement(row_scatter("f32", columns, "add"),
                              {{"n", {0, 3000}}, {"e", {0, 200'000}}},
                              sizes_of({"n", "e"}, sizes)) == "");
  }
}

TEST_CASE("many slots are sifted, or totalled in the workspace, where the run has them") {
  const std::string graph = graph_text(
      "u f32[e] i u32[e]", {node("y", "segment_sum", "'u', 'i'", "'num_segments': 'n'")});
  const std::vector<Dims> sizes = {
      {150'000, 900}, {8192, 65'536}, {8191, 65'536}, {9000, 66'001}, {3, 4}};
  CHECK(ranged_disagreement(graph, {{"n", {0, 1 << 20}}, {"e", {0, 1 << 20}}},
                            sizes_of({"n", "e"}, sizes), {.targets = {"host"}}) == "");
  CHECK(
      ranged_disagreement(row_scatter("f16", "64", "add", 7), {{"n", {1, 9000}}, {"e", {0, 9000}}},
                          sizes_of({"n", "e"}, {{9000, 100}, {5000, 9000}, {40, 9000}, {9000, 0}}),
                          {.targets = {"host"}}) == "");
}

TEST_CASE("every method of a GPU takes ranges") {
  const std::vector<DimValues> sizes = sizes_of(
      {"n", "e", "c"}, {{400, 3000, 3}, {0, 5, 3}, {5, 0, 3}, {5, 5, 0}, {1, 1, 1}, {7, 300, 20}});
  for (const auto& [dtype, combine] :
       {std::pair("f32", "set"), {"i32", "add"}, {"bf16", "max"}, {"i16", "mul"}}) {
    CAPTURE(combine);
    CHECK(ranged_disagreement(row_scatter(dtype, "c", combine, 3), kRanges, sizes) == "");
  }
  CHECK(ranged_disagreement(
            row_scatter("f32", "c", "add"), {{"n", {0, 99}}, {"e", {0, 16}}, {"c", {0, 9}}},
            sizes_of({"n", "e", "c"}, {{99, 16, 9}, {5, 0, 2}, {0, 3, 2}, {1, 1, 1}})) == "");
}

TEST_CASE("a ranged scatter works in place") {
  for (const auto& [combine, most] : {std::pair("set", 600), {"add", 600}, {"add", 16}}) {
    CAPTURE(combine);
    const std::string how = cat("'combine': '", combine, "', ", kRows);
    const std::string graph = graph_text(
        "x f32[n,8] i i32[e] u f32[e,8] j i32[e]",
        {node("s", "scatter", "'x', 'j', 'u'", how), node("y", "scatter", "'s', 'i', 'u'", how)});
    const DimRanges ranges = {{"n", {0, 70}}, {"e", {0, most}}};
    const Pipeline pipeline({});
    const Graph optimized = pipeline.optimize(graph_of(graph, {.ranges = ranges}));
    CHECK(pipeline.lower(optimized, Device::Gpu).kernels.back().in_place);
    CHECK(ranged_disagreement(graph, ranges,
                              sizes_of({"n", "e"}, {{70, most}, {5, 0}, {0, 5}, {1, 1}, {6, 9}})) ==
          "");
  }
}

TEST_CASE("batches and windows take ranges, with the expander and without") {
  const std::string graph = graph_text(
      "x f32[b,n] i i32[b,e] u f32[b,e] w f32[e,2] z f32[n+2] j i32[e]",
      {node("y", "scatter", "'x', 'i', 'u'",
            "'combine': 'add', 'inserted_window_dims': [1], 'scatter_dims_to_operand_dims': [1], "
            "'index_vector_dim': 2, 'input_batching_dims': [0], "
            "'scatter_indices_batching_dims': [0]"),
       node("v", "scatter", "'z', 'j', 'w'",
            "'combine': 'add', 'update_window_dims': [1], 'scatter_dims_to_operand_dims': [0], "
            "'index_vector_dim': 1")},
      "'y', 'v'");
  const DimRanges ranges = {{"b", {0, 5}}, {"n", {0, 9}}, {"e", {0, 3000}}};
  const std::vector<DimValues> sizes = sizes_of(
      {"b", "n", "e"}, {{3, 2, 3000}, {0, 3, 3}, {3, 0, 3}, {3, 3, 0}, {1, 1, 1}, {5, 9, 40}});
  CHECK(ranged_disagreement(graph, ranges, sizes) == "");
  CHECK(ranged_disagreement(graph, ranges, sizes, {.disabled_passes = {"scatter-expander"}}) == "");
}

TEST_CASE("a graph network takes ranged nodes and edges") {
  const std::string graph =
      graph_text("h f32[n,16] from i32[e] to i32[e]",
                 {node("m", "take", "'h', 'from'"), node("t", "tanh", "'m'"),
                  node("y", "segment_sum", "'t', 'to'", "'num_segments': 'n'")});
  const DimRanges ranges = {{"n", {1, 100'000}}, {"e", {0, 2'000'000}}};
  CHECK(ranged_disagreement(graph, ranges,
                            sizes_of({"n", "e"}, {{100, 9000}, {1, 0}, {5, 1}, {9000, 2000}})) ==
        "");
  // Sorting, finding the slots' starts, and the sums. Each level of runs adds one.
  const Thresholds gpu(graph, ranges);
  CHECK(gpu.launches_at({{"n", 100}, {"e", 255}}).size() == 3);
  CHECK(gpu.launches_at({{"n", 100}, {"e", 2000}}).size() == 4);
}

}  // namespace
}  // namespace detc::test
