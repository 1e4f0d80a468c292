#include "opt/fusion/horizontal.h"

#include <doctest/doctest.h>

#include <algorithm>
#include "opt/before_after.h"
#include "support/text.h"

namespace detc::test {
namespace {

TEST_CASE("independent kernels share a launch") {
  const Graph graph =
      make_graph("x f32[4,8] z i32[7]",
                 {node("a", "sum", "'x'", "'axes': [1]"), node("b", "neg", "'z'")}, "'a', 'b'");
  check_pass(fuse_horizontally, fuse(graph, true), R"(
    lanes over 4 x 8 (p0: out a, p1: x)
      %0: f32 = p1[8*i0 + i1]
      %1: f32 = reduce add %0
      %2: f32 = convert %1
      p0[i0] = %2
    loop over 7 (p0: out b, p1: z)
      %0: i32 = p1[i0]
      %1: i32 = neg %0
      p0[i0] = %1
    ==>
    loop over 7 (p0: out b, p1: z)
      %0: i32 = p1[i0]
      %1: i32 = neg %0
      p0[i0] = %1
    beside it, lanes over 4 x 8 (p0: out a, p1: x)
      %0: f32 = p1[8*i0 + i1]
      %1: f32 = reduce add %0
      %2: f32 = convert %1
      p0[i0] = %2
  )");
}

TEST_CASE("a kernel that reads another's result does not") {
  const Graph graph = make_graph(
      "x i32[4,8]", {node("a", "sum", "'x'", "'axes': [1]"), node("b", "neg", "'a'")}, "'a', 'b'");
  check_pass(fuse_horizontally, fuse(graph, true), R"(
    lanes over 4 x 8 (p0: out a, p1: x)
      %0: i32 = p1[8*i0 + i1]
      %1: i32 = reduce add %0
      p0[i0] = %1
    loop over 4 (p0: out b, p1: a)
      %0: i32 = p1[i0]
      %1: i32 = neg %0
      p0[i0] = %1
  )");
}

/// Of independent loops over n, n + 1 and so on, or all over n.
int64_t launches(DimRange range, int loops, bool alike) {
  Builder builder({}, {{"n", range}});
  for (int i = 0; i < loops; ++i) {
    const ValueType type{DType::I32, {Size::dim("n", range) + (alike ? 0 : i)}};
    builder.output(cat('y', i), elementwise(Op::Neg, {ranged_input(builder, cat('x', i), type)}));
  }
  const Program program = fuse_horizontally(fuse(std::move(builder).finish(), true));
  return std::ranges::count(program.kernels, false, &Kernel::beside_previous);
}

TEST_CASE("ranged kernels share a launch if they are small at most sizes") {
  CHECK_EQ(launches({0, 1 << 24}, 2, false), 1);
  CHECK_EQ(launches({1 << 23, 1 << 24}, 2, false), 2);
}

TEST_CASE("a launch has few different ranged members") {
  CHECK_EQ(launches({0, 9}, 40, true), 1);
  CHECK_EQ(launches({0, 9}, 40, false), 3);
}

}  // namespace
}  // namespace detc::test
