#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "support/error.h"

// test/frontend/onnx/test_selection.py compares random cases with ONNX Runtime.
namespace detc::test {
namespace {

using Numbers = std::vector<double>;
constexpr double kNaN = NAN, kInf = INFINITY;

/// The interpreter's outputs, separated by semicolons.
std::string outcome(const Graph& graph, const std::vector<Numbers>& numbers) {
  std::vector<Tensor> inputs;
  inputs.reserve(numbers.size());
  for (const Numbers& each : numbers)
    inputs.push_back(tensor_of(graph.inputs[inputs.size()].type, each));
  std::string text;
  for (const Tensor& output : evaluate(graph, inputs))
    text += cat(text.empty() ? "" : "; ", show(output));
  return text;
}

std::string selected(std::string_view op, std::string_view input, const Numbers& x,
                     std::string_view attributes = {}) {
  return outcome(make_graph(input, {node("y", op, "'x'", attributes)}), {x});
}

/// Its results are NAME0 to NAME3.
std::string unique_node(std::string_view name, std::string_view input,
                        std::string_view attributes) {
  return cat("{'op': 'unique', 'name': ['", name, "0', '", name, "1', '", name, "2', '", name,
             "3'], 'inputs': ['", input, "'], ", attributes, '}');
}

std::string uniques(std::string_view input, const Numbers& x,
                    std::string_view attributes = "'sorted': true") {
  return outcome(make_graph(input, {unique_node("u", "x", attributes)}, "'u0', 'u1', 'u2', 'u3'"),
                 {x});
}

/// The boxes that one class keeps. `limits` are the inputs after the scores.
std::string kept(const Numbers& boxes, const Numbers& scores, std::string_view limits = "9, 0.5",
                 std::string_view attributes = {}) {
  return outcome(
      make_graph(cat("b f32[1,", scores.size(), ",4] s f32[1,1,", scores.size(), ']'),
                 {node("k", "non_max_suppression", cat("'b', 's', ", limits), attributes),
                  node("y", "take", "'k', 2", "'axis': 1")}),
      {boxes, scores});
}

/// Boxes that do not touch.
Numbers apart(int count) {
  Numbers boxes;
  for (int i = 0; i < count; ++i) boxes.insert(boxes.end(), {0, 2. * i, 1, 2. * i + 1});
  return boxes;
}

std::string difference(std::string_view inputs, const std::vector<std::string>& nodes,
                       std::string_view outputs, const DimRanges& ranges,
                       const std::vector<DimValues>& sizes) {
  return ranged_disagreement(graph_text(inputs, nodes, outputs), ranges, sizes,
                             {.targets = {"sm_80", "host"}});
}

TEST_CASE("nonzero lists places in row-major order, and takes NaN but not -0") {
  CHECK(selected("nonzero", "x f16[2,3]", {0, kNaN, -0.0, -1, 0, 6e-8}) == "i32[2,3] 0 1 1 1 0 2");
  CHECK(selected("nonzero", "x u8[2]", {0, 0}, "'dtype': 'u8'") == "u8[1,0]");
  CHECK(selected("nonzero", "x bool[]", {1}) == "i32[0,1]");
  CHECK(selected("nonzero", "x i64[3,0]", {}) == "i32[2,0]");
}

TEST_CASE("compress keeps the slices whose flags are set") {
  const Graph graph =
      make_graph("x f32[2,3] c bool[3]", {node("y", "compress", "'x', 'c'", "'axis': -1")});
  CHECK(outcome(graph, {{1, 2, 3, -0.0, 5, 6}, {1, 0, 1}}) == "f32[2,2] 1 3 -0 6");
  CHECK(outcome(graph, {{1, 2, 3, 4, 5, 6}, {0, 0, 0}}) == "f32[2,0]");
}

TEST_CASE("unique takes the zeros as one value and the NaNs as one, and keeps the first of each") {
  const Numbers x{kNaN, -0.0, kInf, 0, kNaN, -1, 0};
  CHECK(uniques("x f32[7]", x) ==
        "f32[4] -1 -0 inf nan; i32[4] 5 1 2 0; i32[7] 3 1 2 1 3 0 1; i32[4] 1 3 1 2");
  CHECK(uniques("x bf16[1,7]", x, "'sorted': false") ==
        "bf16[4] nan -0 inf -1; i32[4] 0 1 2 5; i32[7] 0 1 2 1 0 3 1; i32[4] 2 3 1 1");
  CHECK(uniques("x i8[]", {-3}) == "i8[1] -3; i32[1] 0; i32[1] 0; i32[1] 1");
  CHECK(uniques("x i8[0]", {}) == "i8[0]; i32[0]; i32[0]; i32[0]");
}

TEST_CASE("unique orders slices by their first element that differs") {
  CHECK(uniques("x f64[2,4]", {2, 1, 2, 1, 0, kNaN, -1, kNaN}, "'axis': 1") ==
        "f64[2,3] 1 2 2 nan -1 0; i32[3] 1 2 0; i32[4] 2 0 1 0; i32[3] 2 1 1");
  CHECK(uniques("x u8[3,0]", {}, "'axis': 0") == "u8[1,0]; i32[1] 0; i32[3] 0 0 0; i32[1] 3");
}

TEST_CASE("unique computes only the results that are used") {
  const auto graph = [](std::string_view outputs) {
    return make_graph("x i32[99]", {unique_node("u", "x", "'sorted': true")}, outputs);
  };
  const auto live = [&](std::string_view outputs) {
    return std::ranges::count(live_nodes(graph(outputs)), true);
  };
  CHECK(live("'u0'") < live("'u0', 'u2'"));
  CHECK(live("'u0'") < live("'u0', 'u3'"));
  CHECK(ops_of(graph("'u0'")).find("measure") != std::string::npos);
  CHECK(ops_of(graph("'u2'")).find("measure") == std::string::npos);
}

TEST_CASE("non_max_suppression takes the lower of equal boxes first, and never a NaN score") {
  const Numbers scores{-0.0, kNaN, 1, 0, -kInf, 1};
  CHECK(kept(apart(6), scores) == "i32[5] 2 5 0 3 4");
  CHECK(kept(apart(6), scores, "9, 0.5, 0") == "i32[2] 2 5");
  CHECK(kept(apart(6), scores, "3, 0.5") == "i32[3] 2 5 0");
  CHECK(kept(apart(6), scores, "-1, 0.5") == "i32[0]");
}

TEST_CASE("only a box that is kept suppresses, and only above the threshold") {
  // Neighbours have an IoU of exactly 0.5.
  const Numbers chain{0, 0, 1, 3, 0, 1, 1, 4, 0, 2, 1, 5};
  CHECK(kept(chain, {3, 2, 1}, "9, 0.5") == "i32[3] 0 1 2");
  CHECK(kept(chain, {3, 2, 1}, "9, 0.49") == "i32[2] 0 2");
  CHECK(kept(chain, {3, 2, 1}, "9, {'value': 'nan'}") == "i32[3] 0 1 2");
  CHECK(kept(apart(2), {1, 2}, "9, -1") == "i32[2] 1 0");
}

TEST_CASE("corners may be flipped, and a box with no area or a NaN overlaps nothing") {
  CHECK(kept({0, 0, 2, 2, 2, 0, 0, 2, 2, 2, 0, 0}, {3, 2, 1}) == "i32[1] 0");
  CHECK(kept({1, 0, 1, 2, 1, 0, 1, 2, 0, 0, 2, 2}, {3, 2, 1}, "9, 0") == "i32[3] 0 1 2");
  CHECK(kept({0, 0, 2, kNaN, 0, 0, 2, 2, kNaN, 0, 2, 2}, {3, 2, 1}, "9, 0") == "i32[3] 0 1 2");
  CHECK(kept({1, 1, 2, 2, 1, 1, -2, -2, 1, 1.5, 2, 2}, {3, 2, 1}, "9, 0.5", "'centered': true") ==
        "i32[2] 0 1");
}

TEST_CASE("a selection's bound follows from the graph, and a lower one is never passed") {
  const auto bound = [](std::string_view limit) {
    const std::string nms = node("y", "non_max_suppression", cat("'b', 's', ", limit, ", 0.5"));
    return ranged_graph({{"n", {0, 50}}}, "b f32[2,n,4] s f32[2,3,n] m u8[1]", {nms})
        .outputs[0]
        .type.shape[0];
  };
  CHECK(bound("7") == 42);
  CHECK(bound("9223372036854775807") == 300);
  CHECK(bound("'m'") == 300);

  CHECK(selected("nonzero", "x i8[4]", {0, 1, 0, 1}, "'max': 2") == "i32[1,2] 1 3");
  CHECK_THROWS_WITH(selected("nonzero", "x i8[4]", {1, 1, 0, 1}, "'max': 2"),
                    doctest::Contains("axis 1 of \"y\" is 3, which passes its bound of 2"));
  CHECK_THROWS_WITH(uniques("x i8[2]", {1, 2}, "'max': 1"), doctest::Contains("bound of 1"));
}

TEST_CASE("selections refuse operands that do not fit") {
  const auto refused = [](std::string_view inputs, const std::string& entry, const char* reason) {
    CHECK_THROWS_WITH(make_graph(inputs, {entry}), doctest::Contains(reason));
  };
  refused("x f32[3] c bool[2]", node("y", "compress", "'x', 'c'"), "a flag for each of the 3");
  refused("x f32[129]", node("y", "nonzero", "'x'", "'dtype': 'i8'"), "i8 cannot hold");
  refused("x f32[3]", node("y", "nonzero", "'x'", "'max': 0"), "must be at least 1");
  const std::string nms = node("y", "non_max_suppression", "'b', 's', 5, 't'");
  refused("b f32[1,3,4] s f32[1,3,2] t f32[]", nms, "needs boxes [batch, n, 4]");
  refused("b f32[1,3,4] s f32[1,2,3] t f32[2]", nms, "\"iou_threshold\" needs one element");
}

TEST_CASE("every target gives the same nonzero and compress") {
  CHECK(difference(
            "x f32[n,m]",
            {node("large", "gt", "'x', 1"), node("y", "nonzero", "'large'"),
             node("any", "any", "'large'", "'axes': [1]"), node("rows", "compress", "'x', 'any'")},
            "'y', 'rows'", {{"n", {0, 300}}, {"m", {0, 40}}},
            {{{"n", 0}, {"m", 3}},
             {{"n", 3}, {"m", 0}},
             {{"n", 1}, {"m", 1}},
             {{"n", 33}, {"m", 2}},
             {{"n", 300}, {"m", 37}}}) == "");
}

TEST_CASE("every target gives the same unique") {
  CHECK(difference("x f32[n,m]",
                   {node("whole", "trunc", "'x'"),
                    unique_node("u", "whole", "'axis': 0, 'sorted': false")},
                   "'u0', 'u1', 'u2', 'u3'", {{"n", {0, 100}}, {"m", {0, 3}}},
                   {{{"n", 0}, {"m", 2}},
                    {{"n", 5}, {"m", 0}},
                    {{"n", 1}, {"m", 1}},
                    {{"n", 100}, {"m", 3}}}) == "");
}

TEST_CASE("every target gives the same non_max_suppression") {
  CHECK(difference("b f32[batch,n,4] s f32[batch,2,n]",
                   {node("ties", "round", "'s'"),
                    node("y", "non_max_suppression", "'b', 'ties', {'dim': 'n / 2 + 1'}, 0.3, -2")},
                   "'y'", {{"batch", {0, 3}}, {"n", {0, 120}}},
                   {{{"batch", 0}, {"n", 4}},
                    {{"batch", 2}, {"n", 0}},
                    {{"batch", 1}, {"n", 1}},
                    {{"batch", 1}, {"n", 9}},
                    {{"batch", 3}, {"n", 120}}}) == "");
}

}  // namespace
}  // namespace detc::test
