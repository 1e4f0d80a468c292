#include "opt/passes/prepack.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "common/tensors.h"
#include "frontend/ir/builder.h"
#include "opt/before_after.h"

namespace detc::test {
namespace {

TEST_CASE("prepack stores a weight in panels, narrow and once") {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {1, 5, 30}}});
  const Value w = builder.constant(seeded_tensor({DType::BF16, {1, 40, 30}}, 1));
  const Value operand = transpose(convert(w, DType::F32), {0, 2, 1});
  builder.output("y", dot(x, operand));
  builder.output("z", dot(elementwise(Op::Neg, {x}), operand));
  const Graph graph = std::move(builder).finish();
  check_pass(prepack_weights, graph, R"(
    %0 = f32[1,40,30] convert(bf16[1,40,30]{...})
    %1 = f32[1,30,40] transpose(%0) axes=[0,2,1]
    y = f32[1,5,40] dot(x, %1)
    %2 = f32[1,5,30] neg(x)
    z = f32[1,5,40] dot(%2, %1)
    ==>
    %0 = bf16[1,30,3,16] transpose(bf16[1,3,30,16]{...}) axes=[0,2,1,3]
    %1 = bf16[1,30,48] reshape(%0)
    %2 = bf16[1,30,40] slice(%1) start=[0,0,0] step=[1,1,1]
    %3 = f32[1,30,40] convert(%2)
    y = f32[1,5,40] dot(x, %3)
    %4 = f32[1,5,30] neg(x)
    z = f32[1,5,40] dot(%4, %3)
  )");
  CHECK_EQ(std::ranges::count(prepack_weights(graph).nodes, Op::Constant, &Node::op), 1);
}

TEST_CASE("prepack leaves inputs and broadcast weights alone") {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {3, 20, 20}}});
  const Value w = builder.constant(seeded_tensor({DType::F32, {20, 20}}, 1));
  builder.output("y", dot(dot(x, x), broadcast(w, {3, 20, 20}, {1, 2})));
  const Graph graph = std::move(builder).finish();
  check_pass(prepack_weights, graph, R"(
    %0 = f32[3,20,20] dot(x, x)
    %1 = f32[3,20,20] broadcast(f32[20,20]{...}) axes=[1,2]
    y = f32[3,20,20] dot(%0, %1)
  )");
}

}  // namespace
}  // namespace detc::test
