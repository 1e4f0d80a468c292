#include "opt/passes/lower_checks.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/specialize.h"
#include "opt/before_after.h"
#include "support/error.h"

namespace detc::test {
namespace {

std::string check(std::string_view name, std::string_view inputs, int low, int high) {
  return node(name, "check_range", inputs, cat("'low': ", low, ", 'high': ", high));
}

TEST_CASE("lower-checks records the largest distance in the check state") {
  Graph graph = make_graph("x i32[4]", {node("y", "neg", "'x'")});
  graph.inputs[0].range = {1, 5};
  check_pass(lower_checks, graph, R"(
    y = i32[4] neg(x)
    ==>
    y = i32[4] neg(x)
    %0 = u64[4] convert(x)
    %1 = u64[4] add(%0, 18446744073709551615)
    %2 = u64[] reduce(%1) max axes=[0]
    %3 = u64[1] reshape(%2)
    checks = u64[1] maximum(checks, %3)
  )");
}

TEST_CASE("lower-checks records nothing for a check that cannot fail") {
  const Graph graph =
      make_graph("x u8[4]", {node("i", "minimum", "'x', 4"), check("y", "'i'", 0, 5)});
  check_pass(lower_checks, graph, R"(
    %0 = u8[4] minimum(x, 4)
    y = u8[4] check(%0) in [0, 5) for the node "y"
    ==>
    %0 = u8[4] minimum(x, 4)
    y = u8[4] reshape(%0)
  )");
}

TEST_CASE("lower-checks leaves a graph that has no checks") {
  const Graph graph = make_graph("x i32[4]", {node("y", "neg", "'x'")});
  check_pass(lower_checks, graph, R"(
    y = i32[4] neg(x)
  )");
}

Graph with_range(Graph graph, size_t input, ValueRange range) {
  graph.inputs[input].range = range;
  return graph;
}

/// The first output, or the message of the check that fails.
std::string outcome(const Graph& graph, const std::vector<Tensor>& inputs) {
  try {
    return show(evaluate(graph, inputs)[0]);
  } catch (const Error& error) {
    return error.what();
  }
}

std::string subjects(const Graph& graph) {
  std::vector<std::string> found;
  for (const CheckSpec& each : lower_checks(graph).checks) found.push_back(each.subject);
  return join(found);
}

TEST_CASE("a lowered check passes and fails as it did, in every integer dtype") {
  for (const DType dtype : kDTypes) {
    if (!is_integer(dtype)) continue;
    const Graph graph =
        make_graph(cat("x ", dtype, "[2] on bool[2]"), {check("y", "'x', 'on'", -1, 5)});
    const Graph lowered = lower_checks(graph);
    CHECK_EQ(lowered.checks.size(), 1);
    CHECK_EQ(std::ranges::count(lowered.nodes, Op::Check, &Node::op), 0);
    int failures = 0;
    for (uint64_t seed = 0; seed < 60; ++seed) {
      const std::vector<Tensor> inputs = seeded_inputs(graph, seed);
      CHECK_EQ(outcome(lowered, inputs), outcome(graph, inputs));
      failures += outcome(graph, inputs).starts_with("the node");
    }
    CHECK((failures > 0 && failures < 60));
  }
}

TEST_CASE("a failure gives the value, on either side of the range") {
  const Graph graph = lower_checks(make_graph("x i32[2]", {check("y", "'x'", -3, 3)}));
  const auto with = [&](double value) {
    return outcome(graph, {tensor_of({DType::I32, {2}}, {2, value})});
  };
  CHECK_EQ(with(-3), "i32[2] 2 -3");
  CHECK_EQ(with(3), R"(the node "y" got the value 3, which is outside its range [-3, 3))");
  CHECK_EQ(with(-4), R"(the node "y" got the value -4, which is outside its range [-3, 3))");
}

TEST_CASE("an input's range is checked before the nodes, even if nothing reads the input") {
  const Graph graph = make_graph("x i64[2] unread u8[1] f f32[1]", {check("y", "'x'", 0, 3)});
  CHECK_EQ(subjects(with_range(with_range(graph, 1, {0, 9}), 2, {0, 1})),
           R"(the input "unread", the node "y")");
  CHECK_EQ(subjects(with_range(graph, 1, {-5, 256})), R"(the node "y")");
}

TEST_CASE("a check that cannot fail is dropped") {
  const Graph direct = make_graph("x i64[2]", {check("y", "'x'", 0, 3)});
  CHECK_EQ(subjects(with_range(direct, 0, {0, 3})), R"(the input "x")");
  CHECK_EQ(subjects(with_range(direct, 0, {0, 4})), R"(the input "x", the node "y")");

  const auto after = [](std::string_view inputs, const std::string& first, int high) {
    return subjects(make_graph(inputs, {first, check("y", "'i'", 0, high)})).empty();
  };
  const std::string best = node("i", "argmax", "'x'", "'axis': 1");
  CHECK(after("x f32[2,7]", best, 7));
  CHECK_FALSE(after("x f32[2,7]", best, 6));
  CHECK(after("x i32[2]", node("i", "clamp", "'x', 0, 4"), 5));
  CHECK_FALSE(after("x i32[2]", node("i", "minimum", "'x', 4"), 5));
  CHECK_EQ(subjects(make_graph("x i32[2]", {check("dead", "'x'", 0, 1), node("y", "neg", "'x'")})),
           "");
  CHECK_EQ(subjects(make_graph("x i32[2]", {check("a", "'x'", 0, 9), check("b", "'x'", 0, 9),
                                            node("y", "add", "'a', 'b'")})),
           R"(the node "a")");
}

std::string check_below(std::string_view inputs, std::string_view high) {
  return node("y", "check_range", inputs, cat("'low': '-n', 'high': '", high, '\''));
}

TEST_CASE("a check whose range follows a size records only what lies outside") {
  for (const DType dtype : kDTypes) {
    if (!is_integer(dtype)) continue;
    const Graph graph =
        ranged_graph({{"m", {0, 2}}, {"n", {1, 9}}}, cat("x ", dtype, "[m] on bool[m]"),
                     {check_below("'x', 'on'", "n")});
    const Graph lowered = lower_checks(graph);
    const auto value_in = [](const std::string& text) { return text.substr(0, text.find(',')); };
    int failures = 0;
    for (int64_t seed = 0; seed < 90; ++seed) {
      const DimValues sizes{{"m", seed % 3 == 0 ? 0 : 1}, {"n", 1 + seed % 8}};
      const Graph fixed = specialize(graph, sizes);
      const std::vector<Tensor> inputs = seeded_inputs(fixed, seed);
      const std::string wanted = outcome(fixed, inputs);
      const std::string found = outcome(specialize(lowered, sizes), inputs);
      failures += wanted.starts_with("the node");
      // The bits 2^63 share their distance with the value above them.
      if (wanted.find("9223372036854775808") == std::string::npos) {
        CHECK_EQ(value_in(found), value_in(wanted));
      }
      CHECK_EQ(found.starts_with("the node"), wanted.starts_with("the node"));
    }
    CHECK((failures > 0 && failures < 60));
  }
}

TEST_CASE("a check that holds at all sizes is dropped, and one that holds at the bounds is not") {
  const auto dropped = [](std::vector<std::string> entries, std::string_view high) {
    entries.push_back(check_below("'i'", high));
    return subjects(ranged_graph({{"m", {1, 9}}, {"n", {1, 9}}}, "x f32[m,n] j i64[m]", entries))
        .empty();
  };
  const std::string iota = node("i", "iota", "", "'shape': ['n'], 'dtype': 'i64'");
  CHECK(dropped({iota}, "n"));
  CHECK_FALSE(dropped({iota}, "m"));
  CHECK(dropped({node("i", "argsort", "'x'")}, "n"));
  CHECK_FALSE(dropped({node("i", "argsort", "'x'")}, "n - 1"));
  const std::string last = node("last", "size", "", "'value': 'n - 1'");
  CHECK(dropped({last, node("i", "clamp", "'j', 0, 'last'")}, "n"));
  CHECK_FALSE(dropped({last, node("i", "clamp", "'j', -2, 'last'")}, "n"));
  const std::vector<std::string> row_starts = {
      node("rows", "iota", "", "'shape': ['m'], 'dtype': 'i64'"),
      node("width", "size", "", "'value': 'n'"), node("i", "mul", "'rows', 'width'")};
  CHECK(dropped(row_starts, "m * n"));
  CHECK_FALSE(dropped(row_starts, "m * n - 1"));
}

TEST_CASE("a check of counted indices takes no reduction, and fails at the same sizes") {
  const Graph graph =
      ranged_graph({{"m", {0, 4}}, {"n", {1, 4}}}, "x f32[m,n]",
                   {node("places", "iota", "", "'shape': ['m', 1], 'dtype': 'i32'"),
                    node("other", "convert", "'x'", "'dtype': 'i32'"),
                    node("pairs", "concat", "'places', 'other'", "'axis': 1"),
                    node("i", "slice", "'pairs'", "'start': [0, 0], 'stop': ['m', 1]"),
                    node("y", "check_range", "'i'", "'low': 0, 'high': 'n'")});
  const Graph lowered = lower_checks(graph);
  CHECK_EQ(std::ranges::count(lowered.nodes, Op::Reduce, &Node::op), 0);
  const auto at = [&](int64_t m, int64_t n) {
    const DimValues sizes{{"m", m}, {"n", n}};
    return outcome(specialize(lowered, sizes), seeded_inputs(specialize(graph, sizes), 0));
  };
  CHECK_EQ(at(0, 1), "i32[0,1]");
  CHECK_EQ(at(2, 2), "i32[2,1] 0 1");
  CHECK(at(4, 2).starts_with(R"(the node "y" got the value 3,)"));
}

TEST_CASE("an input's ranged range proves a later check") {
  Graph graph = ranged_graph({{"n", {1, 9}}}, "x i64[n]", {check_below("'x'", "n")});
  graph.inputs[0].range = {0, 9};
  CHECK_EQ(subjects(graph), R"(the input "x", the node "y")");
  graph.inputs[0].range_formulas = {0, Formula::parse("n")};
  CHECK_EQ(subjects(graph), R"(the input "x")");
}

}  // namespace
}  // namespace detc::test
