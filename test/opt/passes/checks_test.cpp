#include <doctest/doctest.h>

#include <algorithm>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "opt/passes/lower_checks.h"
#include "opt/rewrite/integer_bounds.h"
#include "support/error.h"
#include "tensor/element.h"

namespace detc::test {
namespace {

using Entries = std::vector<std::string>;

std::string check(std::string_view name, std::string_view inputs, int low, int high) {
  return node(name, "check_range", inputs, cat("'low': ", low, ", 'high': ", high));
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

std::string extents(std::string_view inputs, const Entries& entries) {
  std::vector<std::string> found;
  for (const auto& extent : find_index_extents(make_graph(inputs, entries))) {
    found.push_back(extent ? cat(*extent) : "-");
  }
  return join(found, " ");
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

}  // namespace
}  // namespace detc::test
