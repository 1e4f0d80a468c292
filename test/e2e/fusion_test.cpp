#include <doctest/doctest.h>

#include <algorithm>
#include <functional>

#include "e2e/same_bits.h"
#include "support/text.h"

namespace detc::test {
namespace {

const CompileOptions kUnfused{.disabled_passes = {"fusion", "horizontal-fusion"}};
const CompileOptions kNotHorizontal{.disabled_passes = {"horizontal-fusion"}};

/// The most launches of any target.
size_t launches(const Graph& graph, const CompileOptions& options = {}) {
  const CompiledGraph compiled(graph, options);
  size_t most = 0;
  for (const auto& [target, plan] : compiled.variant().targets)
    most = std::max(most, plan.launches.size());
  return most;
}

void check_same_bits(const Graph& graph) {
  CHECK(disagreement(graph) == "");
  CHECK(disagreement(graph, kUnfused) == "");
}

/// `count` copies of a small graph, with '#' in its text replaced by the copy's number.
Graph copies(int count, const std::function<std::string(int)>& inputs,
             const std::function<std::vector<std::string>(int)>& nodes) {
  std::vector<std::string> all_inputs, all_nodes, outputs;
  for (int i = 0; i < count; ++i) {
    const auto numbered = [&](std::string text) {
      for (size_t at = 0; (at = text.find('#')) != std::string::npos;)
        text.replace(at, 1, to_string(i));
      return text;
    };
    all_inputs.push_back(numbered(inputs(i)));
    for (const std::string& entry : nodes(i)) all_nodes.push_back(numbered(entry));
    outputs.push_back(numbered("'y#'"));
  }
  return make_graph(join(all_inputs, " "), all_nodes, join(outputs));
}

TEST_CASE("producers fuse into loops, reductions and epilogues") {
  const Graph graph = make_graph(
      "x f32[9,40] w f32[40,50] b f32[50]",
      {node("p", "matmul", "'x', 'w'"), node("s", "add", "'p', 'b'"), node("h", "tanh", "'s'"),
       node("q", "matmul", "'h', 'b'"), node("e", "exp", "'q'"), node("y", "mul", "'e', 'q'")});
  const CompiledGraph compiled(graph);
  REQUIRE(compiled.plan().launches.size() == 2);
  CHECK(compiled.plan().launches[0].nodes == std::vector<std::string>{"p", "s", "h"});
  CHECK(launches(graph, kUnfused) == 6);
  check_same_bits(graph);
}

TEST_CASE("a costly value is stored rather than recomputed under a broadcast") {
  const auto scaled_by = [](const std::string& op) {
    return make_graph("x f32[50,40] v f32[40]",
                      {node("s", op, "'v'"), node("y", "mul", "'x', 's'")});
  };
  CHECK(launches(scaled_by("exp")) == 2);
  CHECK(launches(scaled_by("neg")) == 1);
}

TEST_CASE("a layer norm spelled out in primitives is one launch") {
  const std::string per_row = "'axes': [-1], 'keepdims': true";
  const Graph graph = make_graph(
      "x f32[3,7,384] g f32[384] b f32[384]",
      {node("m", "mean", "'x'", per_row), node("d", "sub", "'x', 'm'"), node("q", "pow", "'d', 2"),
       node("v", "mean", "'q'", per_row), node("e", "add", "'v', 1e-5"), node("s", "sqrt", "'e'"),
       node("n", "div", "'d', 's'"), node("t", "mul", "'n', 'g'"), node("y", "add", "'t', 'b'")});
  CHECK(launches(graph) == 1);
  check_same_bits(graph);
}

TEST_CASE("a long chain of diamonds gives a linear number of kernels") {
  std::vector<std::string> nodes = {node("v0", "neg", "'x'")};
  constexpr int kDiamonds = 60;
  for (int i = 0; i < kDiamonds; ++i) {
    const std::string v = cat("'v", i, '\'');
    nodes.push_back(node(cat('t', i), "transpose", v, "'perm': [1, 2, 0]"));
    nodes.push_back(node(cat('r', i), "reverse", v, "'axes': [0]"));
    nodes.push_back(node(cat('v', i + 1), "add", cat("'t", i, "', 'r", i, '\'')));
  }
  const Graph graph = make_graph("x i32[5,5,5]", nodes, cat("'v", kDiamonds, '\''));
  CHECK(launches(graph) <= kDiamonds);
  CHECK(disagreement(graph) == "");
}

TEST_CASE("reductions of one input read it once") {
  const auto pair = [](const std::string& second_axes) {
    return make_graph("x f32[70,70] k f32[70,70]",
                      {node("a", "sum", "'x'", "'axes': [1]"), node("p", "mul", "'k', 'x'"),
                       node("b", "reduce_max", "'p'", "'axes': " + second_axes)},
                      "'a', 'b'");
  };
  CHECK(launches(pair("[1]"), kNotHorizontal) == 1);
  CHECK(launches(pair("[0]"), kNotHorizontal) == 2);
  check_same_bits(pair("[1]"));
}

TEST_CASE("128 reductions of mixed shapes take at most three launches") {
  const std::vector<std::string> shapes = {"[128,256]", "[256,128]", "[7,33]",   "[1,9000]",
                                           "[1500,3]",  "[64,5]",    "[2,20000]"};
  const std::vector<std::string> axes = {"[0]", "[1]", "[0, 1]"};
  const Graph graph = copies(
      128, [&](int i) { return "x# f32" + shapes[i % shapes.size()]; },
      [&](int i) {
        return std::vector{
            node("q#", "mul", "'x#', 'x#'"),
            node("y#", i % 2 == 0 ? "sum" : "reduce_max", "'q#'", "'axes': " + axes[i % 3])};
      });
  const CompiledGraph compiled(graph);
  const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
  const std::vector<Tensor> unfused =
      CompiledGraph(graph, {.targets = {"sm_80"}, .disabled_passes = kUnfused.disabled_passes})
          .run("sm_80", inputs);
  for (const auto& [target, plan] : compiled.variant().targets) {
    CAPTURE(target);
    CHECK(plan.launches.size() <= 3);
    CHECK(first_difference(compiled.run(target, inputs), unfused) == "");
  }
}

TEST_CASE("kernels that depend on each other never share a launch") {
  // Pairing by shape would put a with d and c with b, and each pair would wait for the other.
  const Graph graph =
      make_graph("u f32[4,6] v f32[6,4] u2 f32[4,6] v2 f32[6,4]",
                 {node("a", "sum", "'u'", "'axes': [1]"), node("c", "sum", "'v'", "'axes': [1]"),
                  node("va", "mul", "'v2', 'a'"), node("uc", "mul", "'u2', 'c'"),
                  node("b", "sum", "'va'", "'axes': [1]"), node("d", "sum", "'uc'", "'axes': [1]")},
                 "'b', 'd'");
  CHECK(launches(graph) == 2);
  CHECK(launches(graph, kNotHorizontal) == 4);
  check_same_bits(graph);
}

TEST_CASE("a group is split before it has too many parameters") {
  const Graph graph = copies(
      600, [](int) { return "x# f32[5]"; },
      [](int) { return std::vector{node("y#", "exp", "'x#'")}; });
  const CompiledGraph compiled(graph);
  CHECK(compiled.plan().launches.size() == 3);
  for (const Launch& launch : compiled.plan().launches) CHECK(launch.arguments.size() * 8 <= 4096);
  CHECK(disagreement(graph) == "");
}

TEST_CASE("grouping does not let the arena balloon") {
  const Graph graph = copies(
      16, [](int) { return "x# f32[512,512]"; },
      [](int) {
        return std::vector{
            node("e#", "exp", "'x#'"), node("t#", "transpose", "'e#'", "'perm': [1, 0]"),
            node("p#", "mul", "'e#', 't#'"), node("y#", "sum", "'p#'", "'axes': [1]")};
      });
  CHECK(CompiledGraph(graph).plan().arena_bytes <=
        2 * CompiledGraph(graph, kNotHorizontal).plan().arena_bytes);
}

TEST_CASE("equal kernels are compiled once") {
  const Graph graph = make_graph(
      "x f32[8,8] w f32[8,8]", {node("a", "matmul", "'x', 'w'"), node("y", "matmul", "'a', 'w'")});
  const CompiledGraph compiled(graph);
  REQUIRE(compiled.plan().launches.size() == 2);
  CHECK(compiled.plan().launches[0].kernel == compiled.plan().launches[1].kernel);
}

}  // namespace
}  // namespace detc::test
