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

}  // namespace
}  // namespace detc::test
