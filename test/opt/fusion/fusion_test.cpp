#include "opt/fusion/fusion.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"
#include "opt/fusion/verify_program.h"
#include "support/text.h"

namespace detc::test {
namespace {

Program fuse_again(Program program) { return fuse(std::move(program.graph), true); }

TEST_CASE("fusion computes elementwise work in a dot's epilogue") {
  const Graph graph = make_graph("x f32[4,5] w f32[5,6]",
                                 {node("h", "matmul", "'x', 'w'"), node("y", "tanh", "'h'")});
  check_pass(fuse_again, fuse(graph, false), R"(
    dot over 1 x 4 x 6 x 5 (p0: out h, p1: x, p2: w)
      %0: f32 = p1[5*i1 + i3]
      %1: f32 = p2[i2 + 6*i3]
      %2: f32 = product %0 %1
      %3: f32 = convert %2
      p0[6*i1 + i2] = %3
    loop over 24 (p0: out y, p1: h)
      %0: f32 = p1[i0]
      %1: f32 = tanh %0
      %2: f32 = convert %1
      p0[i0] = %2
    ==>
    dot over 1 x 4 x 6 x 5 (p0: out y, p1: x, p2: w)
      %0: f32 = p1[5*i1 + i3]
      %1: f32 = p2[i2 + 6*i3]
      %2: f32 = product %0 %1
      %3: f32 = tanh %2
      %4: f32 = convert %3
      p0[6*i1 + i2] = %4
  )");
}

TEST_CASE("fusion computes the terms of a reduction where they are summed") {
  const Graph graph =
      make_graph("x f32[4,5]", {node("e", "exp", "'x'"), node("y", "sum", "'e'", "'axes': [1]")});
  check_pass(fuse_again, fuse(graph, false), R"(
    loop over 20 (p0: out e, p1: x)
      %0: f32 = p1[i0]
      %1: f32 = exp %0
      %2: f32 = convert %1
      p0[i0] = %2
    lanes over 4 x 5 (p0: out y, p1: e)
      %0: f32 = p1[5*i0 + i1]
      %1: f32 = reduce add %0
      %2: f32 = convert %1
      p0[i0] = %2
    ==>
    lanes over 4 x 5 (p0: out y, p1: x)
      %0: f32 = p1[5*i0 + i1]
      %1: f32 = exp %0
      %2: f32 = reduce add %1
      %3: f32 = convert %2
      p0[i0] = %3
  )");
}

TEST_CASE("fusion stores what a dot reads many times") {
  constexpr const char* kMatrices =
      "'lhs_batch': [0], 'rhs_batch': [0], 'lhs_contracting': [2], 'rhs_contracting': [1]";
  const Graph graph = make_graph(
      "x f32[1,4,4]", {node("e", "exp", "'x'"), node("y", "dot", "'e', 'x'", kMatrices)});
  check_pass(fuse_again, fuse(graph, false), R"(
    loop over 16 (p0: out e, p1: x)
      %0: f32 = p1[i0]
      %1: f32 = exp %0
      %2: f32 = convert %1
      p0[i0] = %2
    dot over 1 x 4 x 4 x 4 (p0: out y, p1: e, p2: x)
      %0: f32 = p1[4*i1 + i3]
      %1: f32 = p2[i2 + 4*i3]
      %2: f32 = product %0 %1
      %3: f32 = convert %2
      p0[4*i1 + i2] = %3
  )");
}

TEST_CASE("what follows from sizes alone is computed by each kernel that needs it") {
  const Graph graph = ranged_graph(
      {{"n", {1, 9}}}, "x f32[n] z f32[2,n]",
      {node("s", "size", "", "'value': 'n'"), node("f", "convert", "'s'", "'dtype': 'f32'"),
       node("r", "rsqrt", "'f'"), node("a", "mul", "'x', 'r'"), node("b", "mul", "'z', 'r'")},
      "'a', 'b'");
  check_pass(+[](Program program) { return program; }, fuse(graph, true), R"(
    loop over n (p0: out a, p1: x)
      %0: f32 = p1[i0]
      %1: i32 = position n
      %2: i64 = convert %1
      %3: f32 = convert %2
      %4: f32 = rsqrt %3
      %5: f32 = mul %0 %4
      %6: f32 = convert %5
      p0[i0] = %6
    loop over 2*n (p0: out b, p1: z)
      %0: f32 = p1[i0]
      %1: i32 = position n
      %2: i64 = convert %1
      %3: f32 = convert %2
      %4: f32 = rsqrt %3
      %5: f32 = mul %0 %4
      %6: f32 = convert %5
      p0[i0] = %6
  )");
}

TEST_CASE("a ranged softmax is one kernel, and divides no index") {
  const Graph graph =
      ranged_graph({{"m", {0, 9}}, {"n", {0, 99}}}, "x f32[m,3,n]", {node("y", "softmax", "'x'")});
  const Program program = fuse(graph, true);
  CHECK_EQ(program.kernels.size(), 1);
  CHECK(to_string(program).find("div(") == std::string::npos);
  CHECK(to_string(program).find("mod(") == std::string::npos);
}

TEST_CASE("a load for a part that is not taken is guarded if its tensor may be empty") {
  const auto guarded = [](int64_t fewest_rows) {
    const Graph graph =
        ranged_graph({{"m", {fewest_rows, 9}}, {"n", {0, 9}}}, "t f32[m,64] i u8[n] x f32[1,64]",
                     {node("g", "take", "'t', 'i'"), node("y", "concat", "'g', 'x'", "'axis': 0")});
    return to_string(fuse(graph, true)).find("0 <= 0 < 64*m") != std::string::npos;
  };
  CHECK(guarded(0));
  CHECK_FALSE(guarded(1));
}

TEST_CASE("a ranged cache is updated in place, unless its reshapes only may keep its size") {
  const auto extents = [](const Size& pairs) {
    Builder builder({}, {{"n", {0, 9}}});
    const Size n = Size::dim("n", {0, 9});
    const Value cache = ranged_input(builder, "cache", {DType::F32, {2 * n + 4}});
    const Value row = ranged_input(builder, "row", {DType::F32, {1, 2}});
    const Value at = ranged_input(builder, "at", {DType::I32, {}});
    const Value rows = reshape(cache, {pairs + 2, 2});
    const Value updated = builder.add(Op::DynamicUpdateSlice, rows.type(), {rows, row, at, at});
    builder.output("y", reshape(updated, cache.shape()), "cache");
    const Program program = fuse(std::move(builder).finish(), true);
    CHECK_EQ(verify(program), "");
    return join(program.kernels.back().extents);
  };
  CHECK_EQ(extents(Size::dim("n", {0, 9})), "2");
  CHECK_EQ(extents(min(Size::dim("n", {0, 9}), 5)), "2*n + 4");
}

TEST_CASE("a view may have elements only at sizes that are refused") {
  const Graph graph = ranged_graph({{"m", {0, 1}}, {"n", {0, 5}}}, "x f32[m] z f32[2]",
                                   {node("s", "slice", "'x'", "'start': [1], 'stop': ['1 + n']"),
                                    node("y", "concat", "'s', 'z'", "'axis': 0")});
  const Program program = fuse(graph, true);
  CHECK_EQ(verify(program), "");
  CHECK_EQ(program.kernels.at(0).parameters.size(), 2);
}

}  // namespace
}  // namespace detc::test
