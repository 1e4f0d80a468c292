#include "opt/fusion/in_place.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"

namespace detc::test {
namespace {

TEST_CASE("a loop writes over an operand that nothing else reads") {
  const Graph graph =
      make_graph("x i32[8]", {node("s", "cumsum", "'x'", "'axis': 0"), node("y", "neg", "'s'")});
  check_pass(reuse_in_place, fuse(graph, true), R"(
    scan i32[8]  add axis=0 of i32[8] %0 over 8 (p0: out s, p1: x)
      %0: i32 = p1[i0]
    loop over 8 (p0: out y, p1: s)
      %0: i32 = p1[i0]
      %1: i32 = neg %0
      p0[i0] = %1
    ==>
    scan i32[8]  add axis=0 of i32[8] %0 over 8 (p0: out y, p1: x)
      %0: i32 = p1[i0]
    loop over 8 (p0: out y) in place
      %0: i32 = p0[i0]
      %1: i32 = neg %0
      p0[i0] = %1
  )");
}

TEST_CASE("not if it reads other elements than it writes") {
  const Graph graph = make_graph("x i32[8]", {node("s", "cumsum", "'x'", "'axis': 0"),
                                              node("y", "reverse", "'s'", "'axes': [0]")});
  check_pass(reuse_in_place, fuse(graph, true), R"(
    scan i32[8]  add axis=0 of i32[8] %0 over 8 (p0: out s, p1: x)
      %0: i32 = p1[i0]
    loop over 8 (p0: out y, p1: s)
      %0: i32 = p1[-1*i0 + 7]
      p0[i0] = %0
  )");
}

TEST_CASE("ranged buffers must be equal at all sizes, and not only at their bounds") {
  const auto in_place = [](const char* stop) {
    const Graph graph = ranged_graph({{"m", {0, 8}}, {"n", {0, 8}}}, "x i32[n] z i32[m]",
                                     {node("s", "cumsum", "'x'", "'axis': 0"),
                                      node("t", "slice", "'s'", stop), node("y", "neg", "'t'")});
    return reuse_in_place(fuse(graph, true)).kernels.back().in_place;
  };
  CHECK(in_place("'start': [0], 'stop': ['n']"));
  CHECK_FALSE(in_place("'start': [0], 'stop': ['m']"));
}

}  // namespace
}  // namespace detc::test
