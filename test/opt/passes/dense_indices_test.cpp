#include "opt/passes/dense_indices.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "opt/before_after.h"
#include "support/text.h"

namespace detc::test {
namespace {

TEST_CASE("indices that count up become a slice") {
  const Graph graph =
      make_graph("x f32[8]", {constant("i", "u8", "[2, 4, 6]"), node("y", "take", "'x', 'i'")});
  check_pass(expand_dense_indices, graph, R"(
    y = f32[3] gather(x, u8[3]{2, 4, 6}) index_axes=[0] indexed=[0] limits=[7] follows=[-1]
    ==>
    y = f32[3] slice(x) start=[2] step=[2]
  )");
}

TEST_CASE("a scatter to neighbours updates a slice") {
  const Graph graph = make_graph(
      "x f32[8] u f32[2]", {constant("i", "u8", "[1, 2]"),
                            node("y", "scatter", "'x', 'i', 'u'",
                                 "'combine': 'add', 'inserted_window_dims': [0], "
                                 "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1")});
  check_pass(expand_dense_indices, graph, R"(
    y = f32[8] scatter(x, u, u8[2]{1, 2}) add index_axes=[0] indexed=[0] limits=[7] follows=[-1]
    ==>
    %0 = f32[2] slice(x) start=[1] step=[1]
    %1 = f32[2] add(%0, u)
    y = f32[8] dynamic_update_slice(x, %1, 1)
  )");
}

TEST_CASE("indices with a gap stay a gather") {
  const Graph graph =
      make_graph("x f32[8]", {constant("i", "u8", "[0, 1, 3]"), node("y", "take", "'x', 'i'")});
  check_pass(expand_dense_indices, graph, R"(
    y = f32[3] gather(x, u8[3]{0, 1, 3}) index_axes=[0] indexed=[0] limits=[7] follows=[-1]
  )");
}

std::string after(std::string_view inputs, const std::vector<std::string>& entries) {
  return ops_after(expand_dense_indices, make_graph(inputs, entries));
}

std::string taken(std::string_view indices, std::string_view axis = "0") {
  return after("x f32[8,8]", {constant("i", "i32", indices),
                              node("y", "take", "'x', 'i'", cat("'axis': ", axis))});
}

/// Scatters rows into 8 of them.
std::string scattered(std::string_view indices, std::string_view combine,
                      std::string_view dtype = "f32") {
  const int64_t count = std::ranges::count(indices, ',') + 1;
  return after(cat("x ", dtype, "[8,3] u ", dtype, '[', count, ",3]"),
               {constant("i", "i32", indices),
                node("y", "scatter", "'x', 'i', 'u'",
                     cat("'combine': '", combine,
                         "', 'update_window_dims': [1], 'inserted_window_dims': [0], "
                         "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1"))});
}

TEST_CASE("a gather of dense indices is a slice") {
  CHECK_EQ(taken("[0, 1, 2, 3, 4, 5, 6, 7]"), "");
  CHECK_EQ(taken("[2, 3, 4]"), "slice");
  CHECK_EQ(taken("[1, 4, 7]", "1"), "slice");
  CHECK_EQ(taken("[-2, -1]"), "slice");
  CHECK_EQ(taken("5"), "slice reshape");
  CHECK_EQ(taken("[[1, 2, 3], [4, 5, 6]]"), "slice reshape");
  CHECK_EQ(taken("[[0, 2], [1, 3]]"), "slice reshape transpose");
  CHECK_EQ(after("x f32[8]", {node("i", "iota", "", "'dtype': 'i64', 'shape': [3]"),
                              node("j", "fma", "'i', 2, 1"), node("y", "take", "'x', 'j'")}),
           "slice");
  CHECK_EQ(after("x f32[8,8]", {node("y", "dynamic_slice", "'x', 1, 2", "'sizes': [3, 3]")}),
           "slice");
}

TEST_CASE("a scatter of dense indices is elementwise, or updates a slice") {
  CHECK_EQ(scattered("[0, 1, 2, 3, 4, 5, 6, 7]", "set"), "");
  CHECK_EQ(scattered("[0, 1, 2, 3, 4, 5, 6, 7]", "add", "f16"), "add");
  CHECK_EQ(scattered("[2, 3, 4]", "set"), "dynamic_update_slice");
  CHECK_EQ(scattered("[2, 3, 4]", "max"), "slice maximum dynamic_update_slice");
  CHECK_EQ(scattered("[1, 3, 5]", "mul"), "slice mul pad pad slice select dynamic_update_slice");
}

TEST_CASE("a repeat, a gap or an overhang takes the general path") {
  for (const char* indices :
       {"[1, 1, 2]", "[3, 3, 3]", "[0, 1, 3]", "[6, 7, 8]", "[2, 1, 0]", "[-1, 0, 1]"}) {
    CHECK(taken(indices).ends_with("gather"));
    CHECK_EQ(scattered(indices, "add"), "scatter");
  }
  CHECK(taken("[[0, 1], [1, 2]]").ends_with("gather"));
  CHECK(taken("[[0, 1], [3, 4]]").ends_with("gather"));
  CHECK(after("x f32[8] i i32[3]", {node("y", "take", "'x', 'i'")}).ends_with("gather"));
}

TEST_CASE("windows are dense only where they tile") {
  const auto windows = [](std::string_view indices) {
    return after("x f32[9] u f32[2,3]",
                 {constant("i", "u8", indices),
                  node("y", "scatter", "'x', 'i', 'u'",
                       "'combine': 'set', 'update_window_dims': [0], "
                       "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1")});
  };
  CHECK_EQ(windows("[1, 3, 5]"), "transpose reshape dynamic_update_slice");
  CHECK_EQ(windows("[1, 2, 3]"), "scatter");
  CHECK_EQ(windows("[0, 3, 6]"), "scatter");
  CHECK_EQ(windows("[4, 6, 8]"), "scatter");
}

/// `last` reads the indices "i", which count from `past` up by `step`.
Graph positions(int64_t rows, int step, const std::vector<std::string>& last) {
  std::vector<std::string> entries = {node("count", "iota", "", "'shape': ['n'], 'dtype': 'i64'"),
                                      node("start", "size", "", "'value': 'past'"),
                                      node("spaced", "mul", cat("'count', ", step)),
                                      node("i", "add", "'spaced', 'start'")};
  entries.insert(entries.end(), last.begin(), last.end());
  return ranged_graph({{"n", {0, 5}}, {"past", {0, 4}}}, cat("x f32[", rows, ",2] u f32[n,2]"),
                      entries);
}

TEST_CASE("a gather at an iota plus a size is a slice") {
  check_pass(expand_dense_indices, positions(9, 1, {node("y", "take", "'x', 'i'")}), R"(
    %0 = i64[n] iota() axis=0
    %1 = i64[] size() past
    %2 = i64[n] mul(%0, 1)
    %3 = i64[n] broadcast(%1) axes=[]
    %4 = i64[n] add(%2, %3)
    %5 = bool[n] lt(%4, 0)
    %6 = i64[n] add(%4, 9)
    %7 = i64[n] select(%5, %6, %4)
    y = f32[n,2] gather(x, %7) index_axes=[0] indexed=[0] limits=[8] follows=[-1,1]
    ==>
    y = f32[n,2] slice(x) start=[past,0] step=[1,1]
  )");
  CHECK_EQ(ops_after(expand_dense_indices, positions(14, 2, {node("y", "take", "'x', 'i'")})),
           "slice");
}

TEST_CASE("not if it leaves the table at some sizes") {
  CHECK(ops_after(expand_dense_indices, positions(8, 1, {node("y", "take", "'x', 'i'")}))
            .ends_with("gather"));
}

TEST_CASE("a scatter at an iota plus a size updates a slice") {
  const std::string scatter =
      node("y", "scatter", "'x', 'i', 'u'",
           "'combine': 'add', 'index_vector_dim': 1, 'update_window_dims': [1], "
           "'inserted_window_dims': [0], 'scatter_dims_to_operand_dims': [0]");
  CHECK(ops_after(expand_dense_indices, positions(9, 1, {scatter})).ends_with("update_slice"));
  CHECK(ops_after(expand_dense_indices, positions(14, 2, {scatter})).ends_with("scatter"));
}

TEST_CASE("stored positions that are cut to a ranged length make a slice") {
  const auto left = [](const char* stored) {
    return ops_after(expand_dense_indices,
                     ranged_graph({{"n", {1, 4}}}, "x f32[6,2]",
                                  {constant("c", "i64", stored),
                                   node("i", "slice", "'c'", "'start': [0, 0], 'stop': [1, 'n']"),
                                   node("y", "take", "'x', 'i'")}));
  };
  CHECK_EQ(left("[[1, 2, 3, 4]]"), "slice reshape");
  CHECK(left("[[1, 2, 4, 5]]").ends_with("gather"));
}

TEST_CASE("row-major numbers of ranged axes make a reshape") {
  const Graph graph = ranged_graph(
      {{"m", {1, 3}}, {"n", {1, 4}}}, "x f32[m*n]",
      {node("rows", "iota", "", "'shape': ['m', 1], 'dtype': 'i64'"),
       node("columns", "iota", "", "'shape': ['n'], 'dtype': 'i64'"),
       node("width", "size", "", "'value': 'n'"), node("starts", "mul", "'rows', 'width'"),
       node("i", "add", "'starts', 'columns'"), node("y", "take", "'x', 'i'")});
  CHECK_EQ(ops_after(expand_dense_indices, graph), "reshape");
}

}  // namespace
}  // namespace detc::test
