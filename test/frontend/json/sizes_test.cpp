#include <doctest/doctest.h>

#include <algorithm>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/specialize.h"
#include "frontend/json/reader.h"
#include "support/error.h"

// Formulas, and dimensions that are ranges, in the graph format.
namespace detc::test {
namespace {

const DimRanges kRanges = {{"n", {0, 8}}, {"m", {1, 16}}};

Graph read(std::string text, const DimChoices& dims, const InterfaceEdits& edits = {}) {
  std::ranges::replace(text, '\'', '"');
  return parse_graph(text, dims, "graph.json", {}, edits).graph;
}

void check_refused(const std::function<void()>& action, const std::string& part) {
  std::string report = "accepted";
  try {
    action();
  } catch (const Error& error) {
    report = error.report();
  }
  CHECK_MESSAGE(report.find(part) != std::string::npos, report, "\nshould say: ", part);
}

std::string one_node(std::string_view op, std::string_view inputs, std::string_view attributes) {
  return graph_text("x f32[n,6] w f32[m,6] ids i32[m] bytes u8[m] q f32[1,2,n,m]",
                    {node("y", op, inputs, attributes)});
}

/// The first output's type, and then each requirement.
std::string summary(const Graph& graph) {
  std::string text = to_string(graph.nodes[graph.results[0]].type);
  for (const Requirement& requirement : graph.requirements) text += cat("; ", requirement.holds);
  return text;
}

std::string lowered(std::string_view op, std::string_view inputs,
                    std::string_view attributes = {}) {
  return summary(read(one_node(op, inputs, attributes), {.ranges = kRanges}));
}

std::string with_header(std::string_view header, const std::string& text) {
  return cat('{', header, ", ", text.substr(1));
}

TEST_CASE("a size may be a formula, unless its text is a dimension's name") {
  const auto shape = [](std::string_view sizes, const DimValues& dims) {
    return summary(read(graph_text(cat("y f32", sizes), {}), {dims}));
  };
  CHECK_EQ(shape("[a+b,(a-b)/2,max(a%4,b)*2]", {{"a", 7}, {"b", 2}}), "f32[9,2,6]");
  CHECK_EQ(shape("[a-b]", {{"a-b", 5}}), "f32[5]");
  check_refused([&] { shape("[a+c]", {{"a", 1}}); }, R"("c" in "a+c" has no value)");
  check_refused([&] { shape("[a+]", {{"a", 1}}); }, "needs a number or a name at its end");
  check_refused([&] { shape("[4/a]", {{"a", 0}}); }, "divides by 0");
  check_refused([&] { shape("[a-2]", {{"a", 1}}); }, "the negative size -1");
  check_refused([&] { shape("[a*a]", {{"a", 1 << 30}}); }, "past the limit of 2^40");
}

TEST_CASE("ops that are valid at every size require nothing") {
  CHECK_EQ(lowered("reshape", "'x'", "'shape': [-1, 3]"), "f32[2*n,3]");
  CHECK_EQ(lowered("concat", "'x', 'w'", "'axis': 0"),
           lowered("pad", "'x', 0", "'low': ['m', 0], 'high': [0, 0]"));
  CHECK_EQ(lowered("slice", "'w'", "'start': ['m - 1', 0], 'stop': ['m', 6]"), "f32[1,6]");
  CHECK_EQ(lowered("cumsum", "'x'", "'axis': 0, 'exclusive': true"), "f32[n,6]");
  CHECK_EQ(lowered("sort", "'x'", "'axis': 0"), "f32[n,6]");
  CHECK_EQ(lowered("take", "'x', 'ids'", "'axis': 1"), "f32[n,m]");
  CHECK_EQ(lowered("segment_sum", "'w', 'ids'", "'num_segments': 'n'"), "f32[n,6]");
  CHECK_EQ(lowered("attention", "'q', 'q', 'q'", "'scale': 1"), "f32[1,2,n,m]");
}

TEST_CASE("what a static graph refuses at some sizes is required of a run") {
  CHECK_EQ(lowered("add", "'x', 'w'"), "f32[n,6]; m == n");
  CHECK_EQ(lowered("add", "'w', 'x'"), "f32[n,6]; m == n");
  CHECK_EQ(lowered("argmax", "'x'", "'axis': 0"), "i32[6]; 1 <= n");
  CHECK_EQ(lowered("take", "'x', 'ids'"), "f32[m,6]; 1 <= n");
  CHECK_EQ(lowered("reshape", "'x'", "'shape': ['n', -1]"), "f32[n,6]; 1 <= n");
  CHECK_EQ(lowered("reshape", "'ids'", "'shape': [2, 2]"), "i32[2,2]; m == 4");
  CHECK_EQ(lowered("slice", "'x'", "'start': [0, 0], 'stop': [3, 6]"), "f32[3,6]; 3 <= n");
  CHECK_EQ(lowered("add", "'bytes', {'dim': '100 * n'}"), "u8[m]; 100*n <= 255");
  CHECK_EQ(lowered("iota", "", "'dtype': 'i32', 'shape': ['m * n / n']"), "i32[m]; 1 <= n");

  const Graph graph = read(one_node("argmax", "'x'", "'axis': 0"), {.ranges = kRanges});
  CHECK_EQ(graph.requirements[0].node, "y");
  check_refused([&] { specialize(graph, {{"n", 0}, {"m", 1}}); }, "no element to pick");
  check_refused([&] { specialize(graph, {{"n", 9}, {"m", 1}}); }, "outside its range 0..8");
}

TEST_CASE("what no size suits, or cannot be a range, is refused by node") {
  check_refused([] { lowered("slice", "'x'", "'start': [0, 0], 'stop': [9, 6]"); },
                "/nodes/0 (\"y\"): error: slice needs start <= stop <= size");
  check_refused(
      [] { lowered("slice", "'x'", "'start': [0, 0], 'stop': [0, 6], 'step': [1, 'm']"); },
      "List its sizes instead, as in --dim m=1,16");
  check_refused([] { lowered("attention", "'q', 'q', 'q'"); }, "with a \"scale\"");
  check_refused([] { lowered("broadcast", "'x'", "'shape': [9, 6]"); }, "never stretches from 1");
  check_refused([] { lowered("broadcast", "'x'", "'shape': [1e11, 'n', 6]"); },
                "too large at its upper bounds [100000000000, 8, 6]");
  check_refused([] { lowered("select", "true, {'dim': 'n'}, 0"); }, R"({"dim": "n", "dtype")");
}

TEST_CASE("formulas that double with each node are refused") {
  std::vector<std::string> nodes;
  for (int i = 0; i < 100; i += 2) {
    nodes.push_back(node(cat('x', i + 1), "pad", cat("'x", i, "', 0"),
                         "'low': [0], 'high': [0], 'interior': [2]"));
    nodes.push_back(node(cat('x', i + 2), "reduce_window", cat("'x", i + 1, '\''),
                         "'combine': 'max', 'window': [5], 'strides': [2]"));
  }
  check_refused([&] { ranged_graph({{"n", {0, 8}}}, "x0 f32[n]", nodes, "'x100'"); },
                "a formula of more than 4096 characters");
}

TEST_CASE("sizes are values, and fill constants") {
  const Graph graph =
      ranged_graph(kRanges, "",
                   {"{'name': 'c', 'dtype': 'i64', 'shape': ['m - n'], 'value': 2}",
                    node("s", "size", "", "'value': 'm * n'"), node("t", "mul", "'c', 's'"),
                    node("y", "add", "'t', {'dim': 'n'}")});
  CHECK_EQ(summary(graph), "i64[m - n]; 0 <= m - n");
  CHECK_EQ(show(evaluate(specialize(graph, {{"n", 3}, {"m", 5}}), {})[0]), "i64[2] 33 33");
  check_refused(
      [] {
        ranged_graph({{"n", {0, 8}}}, "",
                     {"{'name': 'y', 'dtype': 'i64', 'shape': ['n'], 'value': [1, 2]}"});
      },
      "List its sizes instead");
}

TEST_CASE("a variance's divisor is rounded once") {
  const DimRanges ranges = {{"n", {0, 8}}};
  for (const char* correction : {"0", "1", "-3", "0.1", "2.9999999999"}) {
    const std::string text =
        graph_text("x f32[n]", {node("y", "var", "'x'", cat("'correction': ", correction))});
    for (int64_t n = 0; n <= 4; ++n) {
      const Tensor x = seeded_tensor({DType::F32, {n}}, 1, Values::Ordinary);
      const Tensor got = evaluate(specialize(read(text, {.ranges = ranges}), {{"n", n}}), {x})[0];
      CHECK_EQ(first_difference({got}, evaluate(read(text, {.fixed = {{"n", n}}}), {x})), "");
    }
  }
  const Graph graph =
      make_graph("x f32[3]", {node("y", "var", "'x'", "'correction': 2.9999999999")});
  const Tensor y = evaluate(graph, {tensor_of({DType::F32, {3}}, {-1, 0, 1})})[0];
  CHECK(y == tensor_of({DType::F32, {}}, {2 / static_cast<float>(3 - 2.9999999999)}));
}

TEST_CASE("a dimension has limits, and a graph requirements") {
  const std::string text = with_header(
      "'dims': {'n': {'default': 2, 'min': 1, 'max': 8}, 'm': {'max': 9}}, 'requires': "
      "[{'holds': 'n + m <= 10', 'reason': 'the table ends', 'node': 'y'}]",
      graph_text("x f32[n] w f32[m]", {node("y", "neg", "'w'")}, "'x', 'y'"));
  CHECK_EQ(summary(read(text, {.fixed = {{"m", 8}}})), "f32[2]");
  const Graph graph = read(text, {.ranges = {{"m", {0, 9}}}});
  CHECK(graph.requirements ==
        std::vector<Requirement>{{Formula::parse("m + 2 <= 10"), "y", "the table ends"}});
  CHECK(graph.dims == DimValues{{"n", 2}});
  check_refused([&] { read(text, {}); }, "\"m\" has no value");
  check_refused(
      [&] { read(text, {.fixed = {{"m", 9}}}); },
      "/requires/0: error: the sizes do not meet the requirement \"n + m <= 10\": the table ends");
  check_refused([&] { read(text, {.fixed = {{"m", 1}, {"n", 0}}}); }, "to be from 1 to 8");
  check_refused([&] { read(text, {.ranges = {{"m", {1, 10}}}}); }, "\"m\" is 1..10, and the graph");
  check_refused([&] { read(text, {{{"m", 1}}, {{"k", {1, 2}}}}); }, "no such dimension");
  check_refused([] { read("{'dims': {'n': {'min': 3, 'max': 2}}, 'outputs': ['x']}", {}); },
                "needs \"min\" <= \"default\" <= \"max\"");
  // A cut takes the requirement away with its node.
  CHECK_EQ(summary(read(text, {.fixed = {{"m", 9}}}, {.outputs = {"x"}})), "f32[2]");
}

TEST_CASE("the ends of a range of values may be formulas") {
  const std::string text =
      "{'inputs': [{'name': 'x', 'dtype': 'i32', 'shape': ['m'], 'range': [0, 'n']}], 'nodes': [" +
      node("y", "check_range", "'x'", "'low': 1, 'high': 'm + 1'") + "], 'outputs': ['y']}";
  const Graph graph = read(text, {.ranges = kRanges});
  CHECK_EQ(summary(graph), "i32[m]; 1 <= n");
  CHECK(graph.inputs[0].range == ValueRange{0, 8});
  const auto run = [&](int64_t n, double last) {
    const Tensor x = tensor_of({DType::I32, {2}}, {1, last});
    return show(evaluate(specialize(graph, {{"n", n}, {"m", 2}}), {x})[0]);
  };
  CHECK_EQ(run(3, 2), "i32[2] 1 2");
  check_refused([&] { run(2, 2); }, "the input \"x\" got the value 2, which is outside");
  check_refused([&] { run(8, 3); }, "the node \"y\" got the value 3, which is outside");
  CHECK_EQ(summary(read(text, {.ranges = kRanges}, {.fixed = {{"x", {Literal{4}}}}})),
           "i32[m]; 1 <= n; 5 <= n");
}

TEST_CASE("an alias is required to have its output's shape") {
  const std::string text =
      graph_text("x f32[n] w f32[m]", {node("y", "neg", "'x'")}, "{'name': 'y', 'alias': 'w'}");
  CHECK_EQ(summary(read(text, {.ranges = kRanges})), "f32[m]; m == n");
}

TEST_CASE("--shape ties a dimension to a formula") {
  const std::string text = graph_text("y f32[total] x f32[n,m]", {});
  const auto shaped = [&](const DeclaredSize& size, const DimChoices& dims) {
    return summary(read(text, dims, {.shapes = {{"y", {size}}}}));
  };
  CHECK_EQ(shaped("2 * n + 1", {.fixed = {{"n", 3}, {"m", 1}}}), "f32[7]");
  CHECK_EQ(shaped("2 * n + 1", {.ranges = kRanges}), "f32[2*n + 1]");
  DimChoices all{.ranges = kRanges};
  all.ranges["total"] = {4, 30};
  CHECK_EQ(shaped("m", all), "f32[total]; total == m");
  check_refused([&] { shaped(5, all); }, "is \"total\" = 4..30, and --shape makes it 5");
  CHECK_EQ(summary(read(text, {{{"n", 1}, {"m", 1}}, {{"y.0", {1, 5}}}})), "f32[y.0]");

  const std::string declared = graph_text("y f32[n+1] x f32[n]", {});
  check_refused([&] { read(declared, {}, {.shapes = {{"x", {2}}, {"y", {4}}}}); },
                "is \"n+1\" = 3, and --shape makes it 4");
}

}  // namespace
}  // namespace detc::test
