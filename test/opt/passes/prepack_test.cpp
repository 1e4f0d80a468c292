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

/// `product` gets a ranged size, a maker of inputs, and a weight [20, 40].
template <class Product>
Graph with_weight(const Product& product) {
  Builder builder({}, {{"n", {0, 20}}});
  const Value w = builder.constant(seeded_tensor({DType::F32, {20, 40}}, 1));
  const auto input = [&](Shape shape) {
    return ranged_input(builder, "x", {DType::F32, std::move(shape)});
  };
  builder.output("y", product(Size::dim("n", {0, 20}), input, w));
  return std::move(builder).finish();
}

TEST_CASE("prepack packs a weight once under a ranged batch") {
  check_pass(prepack_weights, with_weight([](const Size& n, const auto& input, Value w) {
               return dot(input({n, 2, 20}), broadcast(w, {n, 20, 40}, {1, 2}));
             }),
             R"(
    %0 = f32[n,20,40] broadcast(f32[20,40]{...}) axes=[1,2]
    y = f32[n,2,40] dot(x, %0)
    ==>
    %0 = f32[1,20,3,16] transpose(f32[1,3,20,16]{...}) axes=[0,2,1,3]
    %1 = f32[1,20,48] reshape(%0)
    %2 = f32[1,20,40] slice(%1) start=[0,0,0] step=[1,1,1]
    %3 = f32[20,40] reshape(%2)
    %4 = f32[n,20,40] broadcast(%3) axes=[1,2]
    y = f32[n,2,40] dot(x, %4)
  )");
  const Graph one_column = with_weight([](const Size& n, const auto& input, Value w) {
    return dot(reshape(broadcast(w, {n, 2, 20, 40}, {2, 3}), {2 * n, 20, 40}),
               input({2 * n, 40, 1}));
  });
  CHECK_EQ(ops_after(prepack_weights, one_column),
           "transpose transpose reshape slice reshape broadcast reshape dot reshape");
}

TEST_CASE("prepack packs the whole of a weight that is cut to a ranged size") {
  check_pass(prepack_weights, with_weight([](const Size& n, const auto& input, Value w) {
               const Value part = slice(w, {0, 8}, {n, 8 + n}, {1, 1});
               return dot(input({1, 2, n}), reshape(part, {1, n, n}));
             }),
             R"(
    %0 = f32[n,n] slice(f32[20,40]{...}) start=[0,8] step=[1,1]
    %1 = f32[1,n,n] reshape(%0)
    y = f32[1,2,n] dot(x, %1)
    ==>
    %0 = f32[1,20,2,16] transpose(f32[1,2,20,16]{...}) axes=[0,2,1,3]
    %1 = f32[1,20,32] reshape(%0)
    %2 = f32[1,20,20] slice(%1) start=[0,0,0] step=[1,1,1]
    %3 = f32[1,n,n] slice(%2) start=[0,0,0] step=[1,1,1]
    y = f32[1,2,n] dot(x, %3)
  )");
}

TEST_CASE("prepack leaves a weight whose part starts at a ranged place") {
  const Graph graph = with_weight([](const Size& n, const auto& input, Value w) {
    return dot(input({1, 2, 20}), reshape(slice_axis(w, 1, n, n + 16), {1, 20, 16}));
  });
  CHECK_EQ(ops_after(prepack_weights, graph), "slice reshape dot");
}

}  // namespace
}  // namespace detc::test
