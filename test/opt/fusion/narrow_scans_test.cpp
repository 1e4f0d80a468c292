#include "opt/fusion/narrow_scans.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"

namespace detc::test {
namespace {

TEST_CASE("a scan rounds its own result") {
  const Graph graph = make_graph("x f32[8]", {node("s", "cumsum", "'x'", "'axis': 0"),
                                              node("y", "convert", "'s'", "'dtype': 'bf16'")});
  check_pass(narrow_scans, fuse(graph, true), R"(
    scan f32[8]  add axis=0 of f32[8] %0 over 8 (p0: out s, p1: x)
      %0: f32 = p1[i0]
    loop over 8 (p0: out y, p1: s)
      %0: f32 = p1[i0]
      %1: bf16 = convert %0
      %2: bf16 = convert %1
      p0[i0] = %2
    ==>
    scan f32[8]  add axis=0 of f32[8] %0 over 8 (p0: out y, p1: x)
      %0: f32 = p1[i0]
  )");
}

TEST_CASE("not if the wide result is read too") {
  const Graph graph = make_graph(
      "x f32[8]",
      {node("s", "cumsum", "'x'", "'axis': 0"), node("y", "convert", "'s'", "'dtype': 'bf16'")},
      "'s', 'y'");
  check_pass(narrow_scans, fuse(graph, true), R"(
    scan f32[8]  add axis=0 of f32[8] %0 over 8 (p0: out s, p1: x)
      %0: f32 = p1[i0]
    loop over 8 (p0: out y, p1: s)
      %0: f32 = p1[i0]
      %1: bf16 = convert %0
      %2: bf16 = convert %1
      p0[i0] = %2
  )");
}

}  // namespace
}  // namespace detc::test
