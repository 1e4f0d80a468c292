#include "opt/fusion/horizontal.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"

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

}  // namespace
}  // namespace detc::test
