#include <doctest/doctest.h>

#include <algorithm>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/builder.h"
#include "opt/passes/prepack.h"
#include "opt/passes/split_reductions.h"
#include "opt/pipeline.h"
#include "support/error.h"

namespace detc::test {
namespace {

void check_same_bits(const Graph& before, const Graph& after) {
  for (const Values values : {Values::Ordinary, Values::Special}) {
    const std::vector<Tensor> inputs = seeded_inputs(before, 1, values);
    CHECK(first_difference(evaluate(after, inputs), evaluate(before, inputs)) == "");
  }
}

int64_t count(const Graph& graph, Op op) { return std::ranges::count(graph.nodes, op, &Node::op); }

int64_t reductions_after_split(const Graph& graph) {
  const Graph split = split_reductions(graph);
  check_same_bits(graph, split);
  return count(split, Op::Reduce);
}

TEST_CASE("split-reductions cuts what is too long for one kernel, and nothing else") {
  const auto sum = [](const std::string& type, const std::string& axes) {
    return make_graph("x " + type, {node("y", "sum", "'x'", "'axes': " + axes)});
  };
  CHECK(reductions_after_split(sum("f32[2,16384]", "[1]")) == 1);
  CHECK(reductions_after_split(sum("f32[2,16385]", "[1]")) == 2);
  CHECK(reductions_after_split(sum("f32[1024,3]", "[0]")) == 1);
  CHECK(reductions_after_split(sum("f32[1025,3]", "[0]")) == 2);
  CHECK(reductions_after_split(sum("f32[40,2,30,3]", "[0, 2]")) == 2);
  CHECK(reductions_after_split(
            make_graph("x f32[2,66000]", {node("y", "matmul", "'x', 't'"),
                                          node("t", "transpose", "'x'", "'perm': [1, 0]")})) == 1);
}

TEST_CASE("split-reductions pads a chain with -0") {
  const Graph graph = make_graph(
      "x f32[300]", {node("y", "reduce_window", "'x'", "'combine': 'add', 'window': [300]")});
  const Tensor zeros = tensor_of({DType::F32, {300}}, std::vector(300, -0.0));
  CHECK(reductions_after_split(graph) == 2);
  CHECK(show(evaluate(split_reductions(graph), {zeros})[0]) == "f32[1] -0");
}

std::vector<std::string> constants_of(const Graph& graph) {
  std::vector<std::string> types;
  for (const Node& each : graph.nodes) {
    if (each.op == Op::Constant) types.push_back(to_string(each.type));
  }
  return types;
}

TEST_CASE("prepack stores a weight in panels, narrow and once") {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {1, 5, 30}}});
  const Value w = builder.constant(seeded_tensor({DType::BF16, {1, 40, 30}}, 1));
  const Value operand = transpose(convert(w, DType::F32), {0, 2, 1});
  builder.output("y", dot(x, operand));
  builder.output("z", dot(elementwise(Op::Neg, {x}), operand));
  const Graph graph = std::move(builder).finish();
  const Graph packed = prepack_weights(graph);
  CHECK(constants_of(packed) == std::vector<std::string>{"bf16[1,3,30,16]"});
  check_same_bits(graph, packed);
}

TEST_CASE("prepack leaves inputs and broadcast weights alone") {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {3, 20, 20}}});
  const Value w = builder.constant(seeded_tensor({DType::F32, {20, 20}}, 1));
  builder.output("y", dot(dot(x, x), broadcast(w, {3, 20, 20}, {1, 2})));
  const Graph graph = std::move(builder).finish();
  const Graph packed = prepack_weights(graph);
  CHECK(ops_of(packed) == ops_of(graph));
  CHECK(constants_of(packed) == constants_of(graph));
}

TEST_CASE("a chain of 100,000 nodes is cut into kernels of bounded size") {
  Builder builder;
  Value x = builder.input({"x", {DType::F32, {8}}});
  for (int i = 0; i < 100'000; ++i) x = elementwise(i % 2 == 0 ? Op::Floor : Op::Sqrt, {x});
  builder.output("y", x);
  const Program program = Pipeline().lower(std::move(builder).finish(), Device::Cpu);
  CHECK(program.kernels.size() < 1000);
  CHECK(std::ranges::all_of(program.kernels,
                            [](const Kernel& kernel) { return kernel.exprs.size() < 300; }));
}

TEST_CASE("only optional passes can be disabled") {
  CHECK_NOTHROW(
      check_pass_names({"fusion", "horizontal-fusion", "scatter-expander", "dense-indices"}));
  CHECK_THROWS_AS(check_pass_names({"split-reductions"}), Error);
  CHECK_THROWS_AS(check_pass_names({"fusoin"}), Error);
}

}  // namespace
}  // namespace detc::test
