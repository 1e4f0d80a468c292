#include "opt/passes/layout.h"

#include <doctest/doctest.h>

#include "frontend/ir/builder.h"
#include "opt/before_after.h"

namespace detc::test {
namespace {

/// `between` gets a dot's result, transposed.
Graph after_dot(Value (*between)(Value)) {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {1, 4, 5}}});
  const Value w = builder.input({"w", {DType::F32, {1, 5, 6}}});
  builder.output("y", between(transpose(dot(x, w), {0, 2, 1})));
  return std::move(builder).finish();
}

TEST_CASE("layout moves a transpose down until it cancels") {
  const Graph graph =
      after_dot([](Value t) { return transpose(elementwise(Op::Exp, {t}), {0, 2, 1}); });
  check_pass(assign_layouts, graph, R"(
    %0 = f32[1,4,6] dot(x, w)
    %1 = f32[1,6,4] transpose(%0) axes=[0,2,1]
    %2 = f32[1,6,4] exp(%1)
    y = f32[1,4,6] transpose(%2) axes=[0,2,1]
    ==>
    %0 = f32[1,4,6] dot(x, w)
    y = f32[1,4,6] exp(%0)
  )");
}

TEST_CASE("layout reduces a dot's result as it lies") {
  const Graph graph = after_dot([](Value t) { return reduce(t, {2}, Combine::Add); });
  check_pass(assign_layouts, graph, R"(
    %0 = f32[1,4,6] dot(x, w)
    %1 = f32[1,6,4] transpose(%0) axes=[0,2,1]
    y = f32[1,6] reduce(%1) add axes=[2]
    ==>
    %0 = f32[1,4,6] dot(x, w)
    y = f32[1,6] reduce(%0) add axes=[1]
  )");
}

TEST_CASE("layout does not change the order of a sum") {
  const Graph graph = after_dot([](Value t) { return reduce(t, {1, 2}, Combine::Add); });
  check_pass(assign_layouts, graph, R"(
    %0 = f32[1,4,6] dot(x, w)
    %1 = f32[1,6,4] transpose(%0) axes=[0,2,1]
    y = f32[1] reduce(%1) add axes=[1,2]
  )");
}

TEST_CASE("layout keeps channels innermost between convolutions of any size") {
  const auto network = [](const DimChoices& dims) {
    const std::string same = "'padding': [[1, 1], [1, 1]]";
    return graph_of(graph_text("x f32[1,2,h,w] a f32[8,2,3,3] b f32[2,8,3,3]",
                               {node("p", "conv", "'x', 'a'", same + ", 'strides': [2, 1]"),
                                node("r", "relu", "'p'"), node("y", "conv", "'r', 'b'", same)}),
                    dims);
  };
  CHECK_EQ(ops_after(assign_layouts, network({.ranges = {{"h", {1, 3}}, {"w", {1, 2}}}})),
           ops_of(assign_layouts(network({.fixed = {{"h", 9}, {"w", 7}}}))));
}

TEST_CASE("layout moves no transpose past a reshape whose sizes are only required to agree") {
  const Graph graph = ranged_graph(
      {{"n", {2, 8}}}, "x f32[n,3] w f32[3,4]",
      {node("p", "matmul", "'x', 'w'"), node("t", "transpose", "'p'", "'perm': [1, 0]"),
       node("y", "reshape", "'t'", "'shape': [4, 'n / 2', 2]")});
  CHECK_EQ(ops_after(assign_layouts, graph), ops_of(graph));
}

}  // namespace
}  // namespace detc::test
