#include "opt/passes/common_subexpressions.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "opt/before_after.h"
#include "support/text.h"

namespace detc::test {
namespace {

TEST_CASE("equal nodes merge, with their names") {
  const Graph graph = make_graph(
      "a f32[4]",
      {node("p", "add", "'a', 2"), node("q", "add", "2, 'a'"), node("y", "mul", "'p', 'q'")});
  check_pass(eliminate_common_subexpressions, graph, R"(
    %0 = f32[4] add(a, 2)
    %1 = f32[4] add(2, a)
    y = f32[4] mul(%0, %1)
    ==>
    %0 = f32[4] add(a, 2)
    y = f32[4] mul(%0, %0)
  )");
  const Graph merged = eliminate_common_subexpressions(graph);
  CHECK_EQ(join(std::ranges::find(merged.nodes, Op::Add, &Node::op)->names), "p, q");
}

TEST_CASE("the operands of an op that is not commutative keep their order") {
  const Graph graph = make_graph(
      "a f32[4] b f32[4]",
      {node("p", "sub", "'a', 'b'"), node("q", "sub", "'b', 'a'"), node("y", "mul", "'p', 'q'")});
  check_pass(eliminate_common_subexpressions, graph, R"(
    %0 = f32[4] sub(a, b)
    %1 = f32[4] sub(b, a)
    y = f32[4] mul(%0, %1)
  )");
}

std::string after(std::string_view inputs, const std::vector<std::string>& entries) {
  return ops_after(eliminate_common_subexpressions, make_graph(inputs, entries));
}

TEST_CASE("nodes that differ in an operand, a bit or an attribute stay apart") {
  const auto both = [](const std::string& p, const std::string& q) {
    return after("a f32[4,4] b f32[4,4]", {p, q, node("y", "mul", "'p', 'q'")});
  };
  CHECK_EQ(both(node("p", "sub", "'a', 'b'"), node("q", "sub", "'b', 'a'")), "sub sub mul");
  CHECK_EQ(both(node("p", "add", "'a', 0"), node("q", "add", "'a', -0.0")), "add add mul");
  CHECK_EQ(both(node("p", "sum", "'a'", "'axes': [0]"), node("q", "sum", "'a'", "'axes': [1]")),
           "reduce reduce mul");
}

TEST_CASE("equal sizes merge, and sizes that only have equal bounds do not") {
  const auto left = [](const char* other) {
    return ops_after(eliminate_common_subexpressions,
                     ranged_graph({{"m", {1, 4}}, {"n", {1, 4}}}, "x f32[m,n]",
                                  {node("a", "size", "", "'value': 'n'"),
                                   node("b", "size", "", other), node("y", "sub", "'a', 'b'")}));
  };
  CHECK_EQ(left("'value': 'n'"), "size sub");
  CHECK_EQ(left("'value': 'm'"), "size size sub");
}

}  // namespace
}  // namespace detc::test
