#include "opt/fusion/pieces.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"

namespace detc::test {
namespace {

Program within_2000(Program program) { return split_into_pieces(std::move(program), 2000); }

TEST_CASE("a loop that counts past the limit is cut into aligned pieces") {
  const Graph graph = make_graph("x i32[3000]", {node("y", "neg", "'x'")});
  check_pass(within_2000, fuse(graph, true), R"(
    loop over 3000 (p0: out y, p1: x)
      %0: i32 = p1[i0]
      %1: i32 = neg %0
      p0[i0] = %1
    ==>
    loop over 1504 (p0: out y, p1: x)
      %0: i32 = p1[i0]
      %1: i32 = neg %0
      p0[i0] = %1
    loop over 1496 (p0: out y, p1: x)
      %0: i32 = p1[i0 + 1504]
      %1: i32 = neg %0
      p0[i0 + 1504] = %1
  )");
}

TEST_CASE("a loop within the limit stays whole") {
  const Graph graph = make_graph("x i32[2000]", {node("y", "neg", "'x'")});
  check_pass(within_2000, fuse(graph, true), R"(
    loop over 2000 (p0: out y, p1: x)
      %0: i32 = p1[i0]
      %1: i32 = neg %0
      p0[i0] = %1
  )");
}

TEST_CASE("a ranged loop stays whole, and is judged by its bound") {
  const Program program = within_2000(
      fuse(ranged_graph({{"n", {0, 3000}}}, "x i32[n]", {node("y", "neg", "'x'")}), true));
  REQUIRE_EQ(program.kernels.size(), 1);
  CHECK_FALSE(indexes_within(program.kernels[0], 2000));
  CHECK(indexes_within(program.kernels[0], 3000));
}

}  // namespace
}  // namespace detc::test
