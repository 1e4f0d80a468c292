#include "opt/passes/merge_dots.h"

#include <doctest/doctest.h>

#include "common/tensors.h"
#include "frontend/ir/builder.h"
#include "opt/before_after.h"
#include "support/text.h"

namespace detc::test {
namespace {

/// Two dots of one input with weights. Each result is an output, or is transposed first.
Graph projections(bool transposed) {
  Builder builder;
  const Value x = builder.input({"x", {DType::F32, {1, 3, 4}}});
  for (int i = 0; i < 2; ++i) {
    const Value w = builder.constant(seeded_tensor({DType::F32, {1, 4, 8}}, i, Values::Ordinary));
    const Value y = elementwise(Op::Tanh, {dot(x, w)});
    builder.output(cat('y', i), transposed ? transpose(y, {0, 2, 1}) : y);
  }
  return std::move(builder).finish();
}

TEST_CASE("merge-dots makes one wider dot, with the siblings' common epilogue") {
  check_pass(merge_dots, projections(true), R"(
    %0 = f32[1,3,8] dot(x, f32[1,4,8]{...})
    %1 = f32[1,3,8] tanh(%0)
    y0 = f32[1,8,3] transpose(%1) axes=[0,2,1]
    %2 = f32[1,3,8] dot(x, f32[1,4,8]{...})
    %3 = f32[1,3,8] tanh(%2)
    y1 = f32[1,8,3] transpose(%3) axes=[0,2,1]
    ==>
    %0 = f32[1,3,16] dot(x, f32[1,4,16]{...})
    %1 = f32[1,3,16] tanh(%0)
    %2 = f32[1,3,8] slice(%1) start=[0,0,0] step=[1,1,1]
    %3 = f32[1,3,8] slice(%1) start=[0,0,8] step=[1,1,1]
    y0 = f32[1,8,3] transpose(%2) axes=[0,2,1]
    y1 = f32[1,8,3] transpose(%3) axes=[0,2,1]
  )");
}

TEST_CASE("merge-dots leaves dots whose slices would need kernels of their own") {
  check_pass(merge_dots, projections(false), R"(
    %0 = f32[1,3,8] dot(x, f32[1,4,8]{...})
    y0 = f32[1,3,8] tanh(%0)
    %1 = f32[1,3,8] dot(x, f32[1,4,8]{...})
    y1 = f32[1,3,8] tanh(%1)
  )");
}

TEST_CASE("merge-dots merges dots that are small at most sizes, though large at their bounds") {
  const auto merged = [](DimRange rows) {
    Builder builder({}, {{"n", rows}});
    const Value x = ranged_input(builder, "x", {DType::F32, {1, Size::dim("n", rows), 4}});
    for (int i = 0; i < 2; ++i) {
      const Value w = builder.constant(seeded_tensor({DType::F32, {1, 4, 8}}, i, Values::Ordinary));
      builder.output(cat('y', i), transpose(dot(x, w), {0, 2, 1}));
    }
    return std::move(builder).finish();
  };
  const std::string one_dot = "dot slice slice transpose transpose";
  CHECK_EQ(ops_after(merge_dots, merged({0, 5})), one_dot);
  CHECK_EQ(ops_of(merge_dots(merged({1, 1 << 20}))), one_dot);
  CHECK_EQ(ops_of(merge_dots(merged({1 << 19, 1 << 20}))), "dot transpose dot transpose");
}

}  // namespace
}  // namespace detc::test
