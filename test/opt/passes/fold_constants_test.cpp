#include "opt/passes/fold_constants.h"

#include <doctest/doctest.h>

#include <functional>

#include "common/tensors.h"
#include "frontend/ir/builder.h"
#include "opt/before_after.h"
#include "support/text.h"

namespace detc::test {
namespace {

TEST_CASE("fold_constants computes what depends on no input") {
  const Graph graph =
      make_graph("x f32[2]", {constant("c", "f32", "[3, 8]"), node("a", "add", "'c', 1"),
                              node("s", "sqrt", "'a'"), node("y", "mul", "'x', 's'")});
  check_pass(fold_constants, graph, R"(
    %0 = f32[2] add(f32[2]{3, 8}, 1)
    %1 = f32[2] sqrt(%0)
    y = f32[2] mul(x, %1)
    ==>
    y = f32[2] mul(x, f32[2]{2, 3})
  )");
}

TEST_CASE("fold_constants stores a small result of large values") {
  const Graph graph = make_graph(
      "", {node("i", "iota", "", "'dtype': 'f32', 'shape': [10000]"), node("y", "sum", "'i'")});
  check_pass(fold_constants, graph, R"(
    %0 = f32[10000] iota() axis=0
    y = f32[] reduce(%0) add axes=[0]
    ==>
    y = 49995000
  )");
}

TEST_CASE("fold_constants does not store a large iota") {
  const Graph graph = make_graph(
      "", {node("i", "iota", "", "'dtype': 'f32', 'shape': [100, 100]"), node("y", "neg", "'i'")});
  check_pass(fold_constants, graph, R"(
    %0 = f32[100,100] iota() axis=0
    y = f32[100,100] neg(%0)
  )");
}

TEST_CASE("fold_constants does not grow the data") {
  const auto on_weights = [](const std::function<Value(Value)>& build) {
    Builder builder;
    builder.output("y", build(builder.constant(seeded_tensor({DType::F16, {128, 128}}, 1))));
    return ops_after(fold_constants, std::move(builder).finish());
  };
  CHECK_EQ(on_weights([](Value w) { return transpose(w, {1, 0}); }), "transpose");
  CHECK_EQ(on_weights(widened), "convert");
  CHECK_EQ(on_weights([](Value w) { return reshape(w, {1, 128, 128}); }), "");
  CHECK_EQ(on_weights([](Value w) { return elementwise(Op::Neg, {transpose(w, {1, 0})}); }), "");
}

TEST_CASE("fold_constants leaves work that would take too long") {
  const Graph graph = make_graph(
      "", {node("i", "iota", "", "'dtype': 'f32', 'shape': [1e10]"), node("y", "sum", "'i'")});
  CHECK_EQ(ops_of(fold_constants(graph)), "iota reduce");
}

Graph of_table(const char* start, const char* stop, const std::string& last) {
  return ranged_graph(
      {{"n", {0, 4}}}, "x f32[n]",
      {constant("c", "f32", "[1, 4, 9, 16, 25]"),
       node("t", "slice", "'c'", cat("'start': [", start, "], 'stop': [", stop, ']')), last});
}

TEST_CASE("fold-constants computes a table before it is cut to a ranged size") {
  check_pass(fold_constants, of_table("0", "'n'", node("y", "sqrt", "'t'")), R"(
    %0 = f32[n] slice(f32[5]{1, 4, 9, 16, 25}) start=[0] step=[1]
    y = f32[n] sqrt(%0)
    ==>
    y = f32[n] slice(f32[4]{1, 2, 3, 4}) start=[0] step=[1]
  )");
  const Graph angles =
      ranged_graph({{"n", {0, 40}}}, "x f32[n]",
                   {constant("rates", "f32", "[[1, 0.1]]"),
                    node("i", "iota", "", "'shape': ['n', 1], 'dtype': 'f32'"),
                    node("angles", "matmul", "'i', 'rates'"), node("y", "cos", "'angles'")});
  CHECK_EQ(ops_after(fold_constants, angles), "slice");
}

TEST_CASE("fold-constants leaves elements that change with the sizes") {
  const auto left = [](const Graph& graph) { return ops_after(fold_constants, graph); };
  CHECK_EQ(left(of_table("'4 - n'", "4", node("y", "sqrt", "'t'"))), "slice sqrt");
  CHECK_EQ(left(of_table("0", "'n'", node("y", "sum", "'t'"))), "slice reduce");
  CHECK_EQ(left(of_table("0", "'n'", node("y", "cumsum", "'t'", "'axis': 0, 'reverse': true"))),
           "slice reverse scan reverse");
  const Graph rows =
      ranged_graph({{"n", {1, 4}}}, "x f32[n]",
                   {node("i", "iota", "", "'shape': ['2 * n'], 'dtype': 'f32'"),
                    node("r", "reshape", "'i'", "'shape': [2, 'n']"), node("y", "exp", "'r'")});
  CHECK_EQ(left(rows), "iota reshape exp");
}

}  // namespace
}  // namespace detc::test
