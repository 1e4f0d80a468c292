#include "opt/fusion/verify_program.h"

#include <doctest/doctest.h>

#include "common/graphs.h"

namespace detc::test {
namespace {

/// The problem, after `damage`, of three kernels: %1 = neg(%0), %2 = abs(%1), %3 = add(%2, %0).
std::string after(void (*damage)(Program&)) {
  Program program = fuse(make_graph("x i32[4]", {node("a", "neg", "'x'"), node("b", "abs", "'a'"),
                                                 node("y", "add", "'b', 'x'")}),
                         false);
  damage(program);
  return verify(program);
}

TEST_CASE("a program's kernels are valid, and work on its nodes") {
  CHECK_EQ(after([](Program&) {}), "");
  CHECK_EQ(after([](Program& p) { p.kernels[1].exprs[1].operands = {1}; }),
           "kernel 1: %1: operands come before their users");
  CHECK_EQ(after([](Program& p) { p.kernels[1].parameters[1].elements = 5; }),
           "kernel 1: a parameter is a node, with its dtype and size");
  CHECK_EQ(after([](Program& p) { p.homes = {{1, 2}, {2, 3}}; }),
           "%1: its home has a buffer of its own, of the same size");
}

TEST_CASE("kernels write the results, and nothing that is given") {
  CHECK_EQ(after([](Program& p) { p.kernels.pop_back(); }),
           R"(output "y": a kernel writes its result)");
  CHECK_EQ(after([](Program& p) { p.homes[3] = 1; }),
           R"(output "y": its result has its dtype and size, and a buffer of its own)");
  CHECK_EQ(after([](Program& p) { p.kernels[1].parameters[0].node = 0; }),
           "kernel 0: %0: what is read is an input, a constant, or written earlier");
  CHECK_EQ(after([](Program& p) { p.graph.nodes[1].op = Op::Constant; }),
           "kernel 0: %1: inputs and constants are not written");
}

TEST_CASE("every read finds its value") {
  CHECK_EQ(after([](Program& p) { std::swap(p.kernels[0], p.kernels[1]); }),
           "kernel 0: %1: what is read is an input, a constant, or written earlier");
  CHECK_EQ(after([](Program& p) { p.kernels[0].in_place = true; }),
           "kernel 0: %1: a kernel that works in place finds its operand there");
  CHECK_EQ(after([](Program& p) { p.homes[1] = 3; }), "");
  CHECK_EQ(after([](Program& p) { p.homes[1] = 2; }),
           "kernel 1: %2: no launch reads a buffer that it writes");
}

TEST_CASE("an input is not read once the output that may share its buffer is written") {
  Program program = fuse(make_graph("x i32[4] z i32[4]",
                                    {node("a", "neg", "'x'"), node("y", "abs", "'z'")}, "'a', 'y'"),
                         true);
  program.graph.outputs[1].alias = "x";
  CHECK_EQ(verify(program), "");
  std::swap(program.kernels[0], program.kernels[1]);
  CHECK_EQ(verify(program), "kernel 1: %0: what is read has not been overwritten");
}

TEST_CASE("kernels that share a launch are independent") {
  CHECK_EQ(after([](Program& p) { p.kernels[0].beside_previous = true; }),
           "kernel 0: only loops and reductions share a launch");
  CHECK_EQ(after([](Program& p) { p.kernels[1].beside_previous = true; }),
           "kernel 1: %1: no launch reads a buffer that it writes");
  CHECK_EQ(after([](Program& p) {
             p.homes[1] = 2;
             p.kernels[1].parameters[1].node = 0;
             p.kernels[1].beside_previous = true;
           }),
           "kernel 1: %2: no launch writes two values to one buffer");
}

}  // namespace
}  // namespace detc::test
