#include "opt/fusion/merging/siblings.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"

namespace detc::test {
namespace {

TEST_CASE("reductions that read the same elements become one kernel") {
  const Graph graph = make_graph(
      "x f32[4,8]",
      {node("a", "sum", "'x'", "'axes': [1]"), node("b", "reduce_max", "'x'", "'axes': [1]")},
      "'a', 'b'");
  check_pass(fuse_siblings, fuse(graph, true), R"(
    lanes over 4 x 8 (p0: out a, p1: x)
      %0: f32 = p1[8*i0 + i1]
      %1: f32 = reduce add %0
      %2: f32 = convert %1
      p0[i0] = %2
    lanes over 4 x 8 (p0: out b, p1: x)
      %0: f32 = p1[8*i0 + i1]
      %1: f32 = reduce max %0
      %2: f32 = convert %1
      p0[i0] = %2
    ==>
    lanes over 4 x 8 (p0: out a, p1: x, p2: out b)
      %0: f32 = p1[8*i0 + i1]
      %1: f32 = reduce add %0
      %2: f32 = convert %1
      %3: f32 = reduce max %0
      %4: f32 = convert %3
      p0[i0] = %2
      p2[i0] = %4
  )");
}

TEST_CASE("those that read them in different orders do not") {
  const Graph graph = make_graph(
      "x f32[8,8]",
      {node("a", "sum", "'x'", "'axes': [1]"), node("b", "sum", "'x'", "'axes': [0]")}, "'a', 'b'");
  check_pass(fuse_siblings, fuse(graph, true), R"(
    lanes over 8 x 8 (p0: out a, p1: x)
      %0: f32 = p1[8*i0 + i1]
      %1: f32 = reduce add %0
      %2: f32 = convert %1
      p0[i0] = %2
    lanes over 8 x 8 (p0: out b, p1: x)
      %0: f32 = p1[i0 + 8*i1]
      %1: f32 = reduce add %0
      %2: f32 = convert %1
      p0[i0] = %2
  )");
}

TEST_CASE("ranged reductions are siblings too") {
  const auto kernels = [](const char* axes) {
    const Graph graph = ranged_graph(
        {{"n", {0, 9}}}, "x f32[n,n]",
        {node("a", "sum", "'x'", "'axes': [1]"), node("b", "reduce_max", "'x'", axes)}, "'a', 'b'");
    return fuse_siblings(fuse(graph, true)).kernels.size();
  };
  CHECK_EQ(kernels("'axes': [1]"), 1);
  CHECK_EQ(kernels("'axes': [0]"), 2);
}

}  // namespace
}  // namespace detc::test
