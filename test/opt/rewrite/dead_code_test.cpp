#include "opt/rewrite/dead_code.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"

namespace detc::test {
namespace {

TEST_CASE("dead-code removes what no output depends on") {
  const Graph graph = make_graph(
      "x f32[2]", {node("a", "exp", "'x'"), node("b", "abs", "'a'"), node("y", "neg", "'x'")});
  check_pass(eliminate_dead_code, graph, R"(
    %0 = f32[2] exp(x)
    %1 = f32[2] abs(%0)
    y = f32[2] neg(x)
    ==>
    y = f32[2] neg(x)
  )");
}

TEST_CASE("dead-code keeps what any output depends on") {
  const Graph graph = make_graph(
      "x f32[2]", {node("a", "exp", "'x'"), node("z", "abs", "'a'"), node("y", "neg", "'x'")},
      "'y', 'z'");
  check_pass(eliminate_dead_code, graph, R"(
    %0 = f32[2] exp(x)
    z = f32[2] abs(%0)
    y = f32[2] neg(x)
  )");
}

TEST_CASE("dead code goes, and the inputs stay listed") {
  const Graph graph = eliminate_dead_code(make_graph(
      "unused f32[2] x f32[2]", {node("a", "exp", "'unused'"), node("y", "neg", "'x'")}));
  CHECK_EQ(to_string(graph),
           "%0 = f32[2] input index=1  # \"x\"\n%1 = f32[2] neg(%0)  # \"y\"\noutput \"y\" = %1\n");
  CHECK_EQ(graph.inputs.size(), 2);
  CHECK_EQ(to_string(eliminate_dead_code(graph)), to_string(graph));
}

}  // namespace
}  // namespace detc::test
