#include <doctest/doctest.h>

#include <algorithm>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/control/lift.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/specialize.h"
#include "frontend/json/reader.h"
#include "support/error.h"

// Functions, loops, branches and sizes that depend on data, in the graph format.
namespace detc::test {
namespace {

using Entries = std::vector<std::string>;
using Numbers = std::vector<std::vector<double>>;
using Flags = std::map<std::string, int64_t>;

LoadedGraph load(std::string text, const InterfaceEdits& edits = {}, const DimChoices& dims = {}) {
  std::ranges::replace(text, '\'', '"');
  return parse_graph(text, dims, "graph.json", {}, edits);
}

/// The outputs, or the failure of the run.
std::string outcome(const Graph& graph, const Numbers& numbers) try {
  std::vector<Tensor> inputs;
  inputs.reserve(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i)
    inputs.push_back(tensor_of(graph.inputs.at(i).type, numbers[i]));
  std::vector<std::string> shown;
  for (const Tensor& output : evaluate(graph, inputs)) shown.push_back(show(output));
  return join(shown, "; ");
} catch (const Error& error) {
  return error.report();
}

std::string run(const std::string& text, const Numbers& numbers, const Flags& bounds = {}) {
  return outcome(load(text, {.bounds = bounds}).graph, numbers);
}

std::string refusal(const std::string& text, const InterfaceEdits& edits = {},
                    const DimChoices& dims = {}) try {
  load(text, edits, dims);
  return "accepted";
} catch (const Error& error) {
  return error.report();
}

void check_says(const std::string& report, const std::string& part) {
  CHECK_MESSAGE(report.find(part) != std::string::npos, report, "\nshould say: ", part);
}

std::string with_header(std::string_view header, const std::string& text) {
  return cat('{', header, ", ", text.substr(1));
}

std::string computed_names(const LoadedGraph& loaded) {
  std::vector<std::string> names;
  names.reserve(loaded.computed.size());
  for (const auto& [name, id] : loaded.computed) names.push_back(name);
  return join(names, " ");
}

std::string call(std::string_view name, std::string_view callee, std::string_view inputs) {
  return node(name, "call", inputs, cat("'function': '", callee, '\''));
}

std::string count_to(std::string_view name, std::string_view size) {
  return node(name, "iota", "", cat("'dtype': 'i32', 'shape': ['", size, "']"));
}

std::string twice() { return function("twice", "'a'", {node("b", "add", "'a', 'a'")}, "'b'"); }
std::string same() { return function("same", "'a'", {}, "'a'"); }

/// Doubles x while it is below 20, and stacks what each turn finds.
std::string doubling(std::string_view attributes) {
  return graph_text("x i32[]",
                    {function("small", "'a'", {node("c", "lt", "'a', 20")}, "'c'"),
                     function("step", "'a'", {node("b", "add", "'a', 'a'")}, "'b', 'a'"),
                     node("['y', 'seen']", "while", "'x'",
                          cat("'condition': 'small', 'body': 'step', 'carried': 1", attributes))},
                    "'y', 'seen'");
}

/// Appends the turn to a row of x, three times.
std::string growing(std::string_view attributes) {
  return graph_text(
      "x i64[1,2]",
      {function("append", "'a'",
                {node("t", "turn", ""), node("cell", "reshape", "'t'", "'shape': [1, 1]"),
                 node("b", "concat", "'a', 'cell'", "'axis': 1")},
                "'b'"),
       node("y", "scan", "'x'", cat("'body': 'append', 'carried': 1, 'length': 3", attributes))});
}

std::string measured(std::string_view attributes) {
  return graph_text("k i32[]", {count_to("y", "n"), node("n", "measure", "'k'", attributes)});
}

TEST_CASE("a function is lowered anew at each use, and sees the constants") {
  const std::string text =
      graph_text("x f32[2] i i32[]",
                 {twice(), constant("c", "f32", "10"), constant("a", "f32", "99"),
                  function("more", "'a'", {call("b", "twice", "'a'"), node("s", "add", "'b', 'c'")},
                           "'s', 'c', 'a'"),
                  call("['y', 'ten', 'again']", "more", "'x'"), call("z", "twice", "'i'")},
                 "'y', 'ten', 'again', 'z'");
  CHECK_EQ(run(text, {{1, 2}, {4}}), "f32[2] 12 14; f32[] 10; f32[2] 1 2; i32[] 8");
  const LoadedGraph loaded = load(text);
  CHECK(loaded.graph.control.empty());
  CHECK_EQ(computed_names(loaded), "y/b/b y/b y/s y ten again z/b z");
  CHECK_EQ(loaded.weights.size(), 1);
  CHECK(loaded.weights.contains("c"));
}

TEST_CASE("no two values have one name") {
  const LoadedGraph loaded =
      load(graph_text("x f32[]", {twice(), call("y", "twice", "'x'"), node("y/b", "neg", "'x'")}));
  CHECK_EQ(computed_names(loaded), "y/b#0 y y/b");
  CHECK_EQ(computed_names(load(doubling(", 'count': 9"))), "y/before/c y/b y/after/c y seen");
}

TEST_CASE("an if runs one branch, and its results may differ in size") {
  const auto text = [](std::string_view inputs, std::string_view condition) {
    return graph_text(
        inputs,
        {same(), function("both", "'a'", {node("b", "concat", "'a', 'a'", "'axis': 0")}, "'b'"),
         std::string(condition), node("y", "if", "'c', 'x'", "'then': 'both', 'else': 'same'")});
  };
  const std::string on_data = text("x f32[2] k i32[1]", node("c", "gt", "'k', 0"));
  CHECK_EQ(run(on_data, {{1, 2}, {5}}), "f32[4] 1 2 1 2");
  CHECK_EQ(run(on_data, {{1, 2}, {0}}), "f32[2] 1 2");
  CHECK_EQ(computed_names(load(on_data)), "c y/then/b y");

  const std::string on_size = text("x f32[n]", node("c", "eq", "{'dim': 'n', 'dtype': 'i64'}, 1"));
  const Graph ranged = load(on_size, {}, {.ranges = {{"n", {1, 4}}}}).graph;
  CHECK_EQ(ops_of(ranged).find("measure"), std::string::npos);
  CHECK_EQ(outcome(specialize(ranged, {{"n", 1}}), {{7}}), "f32[2] 7 7");
  CHECK_EQ(outcome(specialize(ranged, {{"n", 3}}), {{1, 2, 3}}), "f32[3] 1 2 3");
  const LoadedGraph fixed = load(on_size, {}, {{{"n", 3}}});
  CHECK(fixed.graph.control.empty());
  CHECK_EQ(computed_names(fixed), "c y");

  check_says(refusal(text("x f32[2]", node("c", "gt", "'x', 0"))),
             "must be a bool of one element, not bool[2]");
}

TEST_CASE("a while ends on its condition or its count, and stacks within a bound") {
  CHECK_EQ(run(doubling(", 'bounds': {'seen.0': 3}"), {{3}}), "i32[] 24; i32[3] 3 6 12");
  CHECK_EQ(run(doubling(", 'bounds': {'seen.0': 3}"), {{20}}), "i32[] 20; i32[0]");
  CHECK_EQ(run(doubling(", 'count': 2"), {{3}}), "i32[] 12; i32[2] 3 6");
  check_says(run(doubling(", 'bounds': {'seen.0': 3}"), {{1}}),
             "axis 0 of \"seen\" passes its bound of 3");
  check_says(refusal(doubling("")), "give one with --bound \"seen.0=N\"");
  for (const char* flag : {"seen", "seen.0"}) {
    CHECK_EQ(run(doubling(", 'bounds': {'seen.0': 3}"), {{2}}, {{flag, 4}}),
             "i32[] 32; i32[4] 2 4 8 16");
  }
}

TEST_CASE("a condition's turn is the one that would start") {
  const std::string text =
      graph_text("x i32[] most i64[]",
                 {function("below", "'a', 'most'",
                           {node("t", "turn", ""), node("c", "lt", "'t', 'most'")}, "'c'"),
                  function("step", "'a', 'most'", {node("b", "add", "'a', 'a'")}, "'b'"),
                  node("y", "while", "'x', 'most'", "'condition': 'below', 'body': 'step'")});
  CHECK_EQ(run(text, {{1}, {0}}), "i32[] 1");
  CHECK_EQ(run(text, {{1}, {5}}), "i32[] 32");
}

TEST_CASE("a scan reads and stacks rows, from either end and at any length") {
  const auto text = [](std::string_view attributes) {
    return graph_text("s i32[] x i32[n] k i32[]",
                      {function("step", "'s', 'row', 'k'",
                                {node("next", "fma", "'s', 'k', 'row'"), node("t", "turn", "")},
                                "'next', 'next', 't'"),
                       node("['y', 'all', 'turns']", "scan", "'s', 'x', 'k'",
                            cat("'body': 'step', 'carried': 1, 'scanned': 1", attributes))},
                      "'y', 'all', 'turns'");
  };
  for (const bool is_ranged : {false, true}) {
    const auto at = [&](std::string_view attributes, const std::vector<double>& x) {
      const DimValues sizes{{"n", std::ssize(x)}};
      const Graph graph =
          is_ranged
              ? specialize(load(text(attributes), {}, {.ranges = {{"n", {0, 5}}}}).graph, sizes)
              : load(text(attributes), {}, {sizes}).graph;
      return outcome(graph, {{9}, x, {10}});
    };
    CHECK_EQ(at("", {1, 2, 3}), "i32[] 9123; i32[3] 91 912 9123; i64[3] 0 1 2");
    CHECK_EQ(at(", 'reverse': true", {1, 2, 3}), "i32[] 9321; i32[3] 9321 932 93; i64[3] 2 1 0");
    CHECK_EQ(at(", 'reverse': true", {4}), "i32[] 94; i32[1] 94; i64[1] 0");
    CHECK_EQ(at("", {}), "i32[] 9; i32[0]; i64[0]");
  }
  check_says(refusal(text(", 'length': 2"), {}, {{{"n", 3}}}),
             "has the length 2, and axis 0 of \"x\" has the size 3");
}

TEST_CASE("a state changes its size only on an axis with a bound") {
  const std::string whole = "i64[1,5] 7 8 0 1 2";
  CHECK_EQ(run(growing(", 'bounds': {'y.1': 5}"), {{7, 8}}), whole);
  CHECK_EQ(run(growing(""), {{7, 8}}, {{"y.1", 5}}), whole);
  CHECK_EQ(run(growing(", 'bounds': {'y.1': 4}"), {{7, 8}}, {{"y", 5}}), whole);
  check_says(run(growing(", 'bounds': {'y.1': 4}"), {{7, 8}}),
             "axis 1 of \"y\" passes its bound of 4");
  check_says(refusal(growing("")), "bound it with --bound \"y.1=N\"");
  check_says(refusal(growing(""), {.bounds = {{"y", 5}}}), "name one, as in --bound \"y.0=5\"");
  const Graph ranged =
      load(growing(", 'bounds': {'y.1': 'n + 3'}"), {}, {.ranges = {{"n", {1, 6}}}}).graph;
  CHECK_EQ(to_string(ranged.outputs[0].type), "i64[1,9]");

  check_says(refusal(growing(", 'bounds': {'y': 5}")), "is not RESULT.AXIS");
  check_says(refusal(growing(", 'bounds': {'y.2': 5}")), "that state is i64[1,2]");
  check_says(refusal(growing(", 'bounds': {'y.1': 0}")), "must be at least 1");
  check_says(refusal(growing(", 'bounds': {'y.0': 1e12, 'y.1': 1e12}")), "is too large");
  check_says(refusal(doubling(", 'bounds': {'seen.1': 5}")), "only axis 0 of a stack");
}

TEST_CASE("a node's name is a dimension, for nodes in any order and for their functions") {
  CHECK_EQ(run(measured("'max': 4"), {{3}}), "i32[3] 0 1 2");
  check_says(run(measured("'max': 4"), {{5}}), "the size \"n\" is 5, which passes its bound of 4");
  check_says(run(measured("'min': 2, 'max': 4"), {{1}}), "must be at least 2");
  CHECK_EQ(run(measured("'min': 2, 'max': 2"), {{2}}), "i32[2] 0 1");
  check_says(run(measured("'min': 2, 'max': 2"), {{3}}), "passes its bound of 2");

  const std::string text = graph_text(
      "k i32[] x f32[2]",
      {function("outer", "", {count_to("r", "n + 1")}, "'r'"),
       function("own", "'a'", {call("r", "outer", ""), node("n", "size_of", "'a'", "'axis': -1")},
                "'r'"),
       call("y", "outer", ""), call("z", "own", "'x'"), count_to("after", "n"),
       node("n", "measure", "'k'", "'max': 4")},
      "'y', 'z', 'after'");
  CHECK_EQ(run(text, {{1}, {0, 0}}), "i32[2] 0 1; i32[3] 0 1 2; i32[1] 0");
}

TEST_CASE("a node's dimension forms no cycle, and is not the graph's") {
  check_says(
      refusal(graph_text("", {count_to("y", "2 * n"), node("n", "size_of", "'y'", "'axis': 0")})),
      "cycle: \"y\" needs \"n\" needs \"y\"");
  check_says(refusal(with_header("'dims': {'n': 3}", measured("'max': 4"))),
             "\"dims\" sets \"n\" too");
  check_says(refusal(measured("'max': 4"), {}, {{{"n", 3}}}), "a flag sets \"n\" too");
  check_says(refusal(graph_text("x i32[n]", {node("n", "size_of", "'x'", "'axis': 0")}, "'n'")),
             "only nodes can use it");
  check_says(refusal(graph_text("", {node("y", "turn", "")})), "turn lies in no loop");
  check_says(refusal(graph_text("x i32[2]", {node("y", "measure", "'x'", "'max': 3")})),
             "needs one element");
}

TEST_CASE("a size that a loop finds does not take the name of a fixed dimension") {
  const Graph graph =
      load(with_header("'dims': {'y.1': 2}", growing(", 'bounds': {'y.1': 5}"))).graph;
  CHECK_FALSE(graph.control.found.contains("y.1"));
  CHECK_EQ(outcome(graph, {{7, 8}}), "i64[1,5] 7 8 0 1 2");
}

TEST_CASE("a requirement may name a node's dimension, and one in a branch holds only there") {
  const std::string text =
      with_header("'requires': [{'holds': 'n % 2 == 0', 'reason': 'pairs'}]", measured("'max': 4"));
  CHECK_EQ(run(text, {{2}}), "i32[2] 0 1");
  check_says(run(text, {{3}}), "does not hold at n=3: pairs");

  const std::string branch = graph_text(
      "c bool[] k i32[]", {same(),
                           function("sum", "'a'",
                                    {node("n", "measure", "'a'", "'max': 9"), count_to("r", "n"),
                                     node("s", "sum", "'r'")},
                                    "'s'", "'requires': [{'holds': 'n <= 3', 'node': 'r'}]"),
                           node("y", "if", "'c', 'k'", "'then': 'sum', 'else': 'same'")});
  CHECK_EQ(run(branch, {{1}, {3}}), "i32[] 3");
  CHECK_EQ(run(branch, {{0}, {50}}), "i32[] 50");
  check_says(run(branch, {{1}, {4}}), "node \"y/then/r\" needs");
}

TEST_CASE("--bound gives or replaces the bound of a measure, by its name or its label") {
  const std::string six = "i32[6] 0 1 2 3 4 5";
  check_says(refusal(measured("")), "a bound with --bound \"n=N\"");
  check_says(refusal(measured("'label': 'v.1.0'")), "a bound with --bound \"v.1.0=N\"");
  for (const char* flag : {"n", "v.1.0", "v.1"}) {
    CHECK_EQ(run(measured("'max': 4, 'label': 'v.1.0'"), {{6}}, {{flag, 6}}), six);
  }
  CHECK_EQ(run(measured("'label': 'y'"), {{6}}, {{"y", 6}}), six);
  check_says(refusal(measured("'label': 'v'"), {.bounds = {{"n", 5}, {"v", 6}}}),
             "the bounds 5 and 6");
  check_says(refusal(measured(""), {.bounds = {{"n", 0}}}), "must be from 1 to 2^40");
  check_says(refusal(measured("'max': 4"), {.bounds = {{"k", 3}}}),
             "no size of \"k\" depends on data");
  check_says(refusal(measured("'max': 4"), {.bounds = {{"y.1", 3}}}),
             "the sizes that do are \"n\"");

  const std::string inner = graph_text(
      "k i32[]", {function("f", "'a'", {node("n", "measure", "'a'"), count_to("r", "n")}, "'r'"),
                  call("y", "f", "'k'")});
  check_says(refusal(inner), "--bound \"y/n=N\"");
  CHECK_EQ(run(inner, {{6}}, {{"y/n", 6}}), six);
}

TEST_CASE("--bound tightens any axis that depends on data, and may not be ambiguous") {
  const std::string text = graph_text(
      "k i32[]", {node("n", "measure", "'k'", "'max': 99"),
                  node("m", "measure", "'k'", "'max': 99, 'label': 'w.0'"),
                  node("l", "measure", "'k'", "'max': 99, 'label': 'w.1'"), count_to("y", "2 * n"),
                  node("square", "iota", "", "'dtype': 'i32', 'shape': ['n', 'n']"),
                  count_to("square.0", "n")});
  const Graph graph = load(text, {.bounds = {{"y", 4}}}).graph;
  CHECK_EQ(to_string(graph.outputs[0].type), "i32[4]");
  CHECK_EQ(outcome(graph, {{2}}), "i32[4] 0 1 2 3");
  check_says(outcome(graph, {{3}}), "axis 0 of \"y\" passes its bound of 4");
  check_says(refusal(text, {.bounds = {{"square", 4}}}), "any of the axes 0, 1");
  check_says(refusal(text, {.bounds = {{"square.0", 4}}}),
             "axis 0 of \"square\" or axis 0 of \"square.0\"");
  check_says(refusal(text, {.bounds = {{"w", 4}}}), "the size \"w.0\" or the size \"w.1\"");
}

TEST_CASE("a label that is a value's name has no axis in it") {
  const std::string text = graph_text("k i32[]",
                                      {node("n", "measure", "'k'", "'max': 9, 'label': 'y.1'"),
                                       count_to("y.1", "n"), count_to("y", "2 * n")},
                                      "'y', 'y.1'");
  const Graph graph = load(text, {.bounds = {{"y", 4}}}).graph;
  CHECK_EQ(cat(graph.outputs[0].type, ' ', graph.outputs[1].type), "i32[4] i32[9]");
}

TEST_CASE("--bound replaces the bound of a selection, through any of its results") {
  const auto bound_with = [](const std::string& flag) {
    const std::string text =
        graph_text("x i32[2,9]",
                   {node("z", "nonzero", "'x'", "'max': 3"),
                    node("['u', 'first', 'back', 'counts']", "unique", "'x'", "'axis': -1")},
                   "'z', 'u'");
    const Graph graph = load(text, {.bounds = {{flag, 5}}}).graph;
    return cat(graph.outputs[0].type, ' ', graph.outputs[1].type);
  };
  for (const char* flag : {"z", "z.1"}) CHECK_EQ(bound_with(flag), "i32[2,5] i32[2,9]");
  for (const char* flag : {"u", "u.1", "first", "counts.0"})
    CHECK_EQ(bound_with(flag), "i32[2,3] i32[2,5]");
  for (const char* flag : {"z.0", "back"}) CHECK_THROWS_AS(bound_with(flag), Error);
}

TEST_CASE("a draw that repeats in each turn is warned of") {
  const auto warnings = [](std::string_view inputs, std::string_view next,
                           std::string_view outer_seed) {
    const std::string loop = "'carried': 1, 'length': 3, 'body': ";
    const std::string text = graph_text(
        "x i64[]", {function("inner", "'s'",
                             {node("t", "turn", ""), node("more", "add", "'s', 1"),
                              node("r", "rng_bits", inputs, "'shape': []")},
                             cat(next, ", 'r'")),
                    function("outer", "'s'",
                             {node("t", "turn", ""),
                              node("['last', 'rs']", "scan", outer_seed, loop + "'inner'")},
                             "'s', 'rs'"),
                    node("['end', 'y']", "scan", "'x'", loop + "'outer'")});
    return join(load(text).warnings);
  };
  check_says(warnings("'s'", "'s'", "'t'"),
             "\"end/last/r\" draws the same random bits in each turn of \"end/last\",");
  check_says(warnings("'s', 't'", "'s'", "'s'"), "in each turn of \"end\",");
  CHECK_EQ(warnings("'s', 't'", "'s'", "'t'"), "");
  CHECK_EQ(warnings("'s'", "'more'", "'t'"), "");
}

TEST_CASE("draws in branches that exclude each other may be the same") {
  const auto warnings = [](std::string_view outputs) {
    return join(load(graph_text("c bool[] s i64[]",
                                {function("draw", "'s'",
                                          {node("r", "rng_bits", "'s'", "'shape': []")}, "'r'"),
                                 node("y", "if", "'c', 's'", "'then': 'draw', 'else': 'draw'"),
                                 call("z", "draw", "'s'")},
                                outputs))
                    .warnings);
  };
  CHECK_EQ(warnings("'y'"), "");
  check_says(warnings("'y', 'z'"),
             R"(the nodes "y/then/r", "y/else/r" and "z/r" have the same seed)");
}

TEST_CASE("a cut keeps what functions and formulas need, and flags may name the rest") {
  const std::string text = with_header(
      "'requires': [{'holds': 'n <= m'}]",
      graph_text(
          "k i32[] j i32[]",
          {constant("c", "i32", "10"), "{'name': 'lost', 'file': 'absent.npy'}",
           function("f", "", {count_to("r", "n"), node("s", "add", "'r', 'c'")}, "'s'"),
           function("g", "", {count_to("r", "m + width"), node("s", "add", "'r', 'lost'")}, "'s'"),
           node("n", "measure", "'k'", "'max': 4"), node("m", "measure", "'j'"), call("y", "f", ""),
           call("z", "g", "")},
          "'z'"));
  const Graph graph =
      load(text, {.outputs = {"y"}, .bounds = {{"m", 3}, {"z/r.0", 3}}}, {{{"width", 2}}}).graph;
  CHECK_EQ(graph.inputs.size(), 1);
  CHECK_EQ(outcome(graph, {{2}}), "i32[2] 10 11");
  check_says(refusal(text, {.outputs = {"y/r"}}), "a value in a function cannot be an output");
}

TEST_CASE("--fix on a condition leaves one branch") {
  const std::string text = graph_text(
      "c bool[] k i32[]",
      {same(),
       function("f", "'a'", {node("n", "measure", "'a'"), count_to("r", "n + width")}, "'r'"),
       node("y", "if", "'c', 'k'", "'then': 'f', 'else': 'same'")});
  const InterfaceEdits edits{.fixed = {{"c", {Literal{0}}}}, .bounds = {{"y/then/n", 3}}};
  const Graph graph = load(text, edits, {{{"width", 2}}}).graph;
  CHECK(graph.control.empty());
  CHECK_EQ(outcome(graph, {{7}}), "i32[] 7");
}

TEST_CASE("every value of a body has a row for each turn") {
  LoadedGraph loaded = load(graph_text(
      "x f32[2]", {function("step", "'a'", {node("n", "size_of", "'a'", "'axis': 0")}, "'a'"),
                   node("y", "scan", "'x'", "'body': 'step', 'scanned': 0, 'length': 3")}));
  const std::optional<NodeId> lifted = lift(loaded.graph, loaded.computed.at(0).second);
  REQUIRE(lifted);
  CHECK_EQ(to_string(loaded.graph.nodes[lifted.value_or(0)].type), "i64[3]");
}

TEST_CASE("an error in a function gives its path, and the uses that led there") {
  CHECK_EQ(
      refusal(graph_text("x i32[4]", {function("a/b", "'v'", {node("e", "exp", "'v'")}, "'e'"),
                                      function("step", "'row'", {call("r", "a/b", "'row'")}, "'r'"),
                                      node("y", "scan", "'x'", "'body': 'step'")})),
      "graph.json: /functions/a~1b/nodes/0 (\"e\"): error: exp needs a float dtype for \"x\", not "
      "i32\n"
      "  x  \"v\"  i32[]\n"
      "  in the \"function\" of /functions/step/nodes/0 (\"r\")\n"
      "  in the \"body\" of /nodes/0 (\"y\")");
  check_says(refusal(graph_text(
                 "x i32[]",
                 {constant("most", "i32", "9"),
                  function("small", "'a'", {node("c", "lt", "'a', 'most'")}, "'c'"),
                  function("step", "'a'", {node("b", "convert", "'a'", "'dtype': 'i64'")}, "'b'"),
                  node("y", "while", "'x'", "'condition': 'small', 'body': 'step'")})),
             "a turn makes \"y\" from i32[] into i64[]");
}

TEST_CASE("a node must fit its functions") {
  const auto check = [](const std::string& user, const std::string& part) {
    check_says(refusal(graph_text("x f32[]", {twice(), user})), part);
  };
  check(call("y", "twise", "'x'"), "did you mean \"twice\"?");
  check(call("y", "twice", "'x', 'x'"), "takes 1 input, and the node gives it 2");
  check(call("['y', 'z']", "twice", "'x'"), "has 1 output, and the node has 2 names");
  check(call("y", "twice", "1"), "no other input tells the dtype of the literal 1");
  check(node("y", "whlie", "'x'"), "did you mean \"while\"?");
  check(node("y", "if", "", "'then': 'twice', 'else': 'twice'"), "if takes at least 1 input");
  check(node("y", "if", "true, 'x'", "'then': 'twice', 'else': 'none'"), "\"else\" is \"none\"");
  check(node("y", "while", "'x'", "'condition': 'twice', 'body': 'twice'"),
        "must be a bool of one element");
  check(node("y", "scan", "'x'", "'body': 'twice'"), "\"x\" is a scalar");
  check(node("y", "scan", "'x'", "'body': 'twice', 'carried': 1"),
        "needs the attribute \"length\"");
  check(node("y", "scan", "'x'", "'body': 'twice', 'carried': 2"),
        "\"carried\" is 2, and the node has only 1");
  check(node("y", "scan", "'x'", "'body': 'twice', 'carried': 1, 'length': -1"), "is negative");
}

TEST_CASE("a function that nothing uses is checked as far as it can be without types") {
  const auto check = [](const Entries& nodes, const std::string& part) {
    check_says(refusal(graph_text("y f32[]", {function("f", "'a'", nodes, "'b'")})), part);
  };
  check({node("b", "reshape", "'a'", "'shape': ['unknown']")}, "accepted");
  check({}, "/functions/f/outputs/0: error: no input, constant or node is named \"b\"");
  check({node("b", "neg", "'y'")}, "sees only its own names and the graph's constants");
  check({node("b", "neg", "'b'")}, "the nodes form a cycle");
  check({node("a", "neg", "1")}, "already used at /functions/f/inputs/0");
  check({node("b", "add", "'a'")}, "add takes 2 inputs");
  check({node("b", "neg", "'a'", "'axis': 0")}, "unknown key \"axis\"");
  check({node("b", "concat", "'a'", "'axis': true")}, "\"axis\" needs a whole number");
  check({node("b", "concat", "'a'")}, "needs the attribute \"axis\"");
  check({call("b", "f", "'a'")}, "cannot use itself: \"f\" uses \"f\"");
}

TEST_CASE("functions are held to the limits before any is lowered") {
  const auto chain = [](int depth, bool doubles, const std::string& name) {
    Entries entries{function("f1", "'a'", {node("b", "neg", "'a'")}, "'b'"),
                    call("y", cat('f', depth), "'x'")};
    for (int i = 2; i <= depth; ++i) {
      Entries nodes{call(name, cat('f', i - 1), "'a'")};
      if (doubles) nodes.push_back(call("c", cat('f', i - 1), "'a'"));
      entries.push_back(function(cat('f', i), "'a'", nodes, cat('\'', name, '\'')));
    }
    return graph_text("x i32[]", entries);
  };
  CHECK_EQ(run(chain(64, false, "b"), {{5}}), "i32[] -5");
  check_says(refusal(chain(65, false, "b")), "more than 64 deep");
  check_says(refusal(chain(60, true, "b")), "more than 1000000 nodes");
  check_says(refusal(chain(17, true, std::string(2000, 'b'))), "more than 256 MiB");
}

}  // namespace
}  // namespace detc::test
