#include "opt/fusion/roundings.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"

namespace detc::test {
namespace {

TEST_CASE("the kernel that writes an f32 also writes it as a half") {
  const Graph graph = make_graph(
      "x f32[8]", {node("h", "exp", "'x'"), node("r", "convert", "'h'", "'dtype': 'bf16'")},
      "'h', 'r'");
  check_pass(fuse_roundings, fuse(graph, true), R"(
    loop over 8 (p0: out h, p1: x)
      %0: f32 = p1[i0]
      %1: f32 = exp %0
      %2: f32 = convert %1
      p0[i0] = %2
    loop over 8 (p0: out r, p1: h)
      %0: f32 = p1[i0]
      %1: bf16 = convert %0
      %2: bf16 = convert %1
      p0[i0] = %2
    ==>
    loop over 8 (p0: out h, p1: x, p2: out r)
      %0: f32 = p1[i0]
      %1: f32 = exp %0
      %2: f32 = convert %1
      %3: bf16 = convert %2
      %4: bf16 = convert %3
      p0[i0] = %2
      p2[i0] = %4
  )");
}

TEST_CASE("other conversions keep their kernel") {
  const Graph graph = make_graph(
      "x f32[8]", {node("h", "exp", "'x'"), node("r", "convert", "'h'", "'dtype': 'i32'")},
      "'h', 'r'");
  check_pass(fuse_roundings, fuse(graph, true), R"(
    loop over 8 (p0: out h, p1: x)
      %0: f32 = p1[i0]
      %1: f32 = exp %0
      %2: f32 = convert %1
      p0[i0] = %2
    loop over 8 (p0: out r, p1: h)
      %0: f32 = p1[i0]
      %1: i32 = convert %0
      p0[i0] = %1
  )");
}

}  // namespace
}  // namespace detc::test
