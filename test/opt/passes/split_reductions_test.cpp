#include "opt/passes/split_reductions.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/specialize.h"
#include "opt/before_after.h"
#include "support/text.h"

namespace detc::test {
namespace {

TEST_CASE("split-reductions sums the blocks of a long row first") {
  const Graph graph = make_graph("x f32[20000]", {node("y", "sum", "'x'")});
  check_pass(split_reductions, graph, R"(
    y = f32[] reduce(x) add axes=[0]
    ==>
    %0 = f32[1,20000,1] reshape(x)
    %1 = f32[1,20480,1] pad(%0, 0) low=[0,0,0] interior=[0,0,0]
    %2 = f32[1,20,1024,1] reshape(%1)
    %3 = f32[1,20,1] reduce(%2) add axes=[2]
    %4 = f32[1,1] reduce(%3) add axes=[1]
    y = f32[] reshape(%4)
  )");
}

TEST_CASE("split-reductions passes the blocks' states of a long variance") {
  const Graph graph = make_graph("x f32[20480]", {node("y", "var", "'x'")});
  check_pass(split_reductions, graph, R"(
    %0 = f32[] reduce(x) moments axes=[0] of 20480 by 1
    y = f32[] div(%0, 20480)
    ==>
    %0 = f32[1,20480,1] reshape(x)
    %1 = f32[1,20,1024,1] reshape(%0)
    %2 = f32[2,1,20,1] reduce(%1) moments axes=[2] of 20480 by 1 partial
    %3 = f32[1,1,20,1] slice(%2) start=[1,0,0,0] step=[1,1,1,1]
    %4 = f32[1,20,1] reshape(%3)
    %5 = f32[1,1,20,1] slice(%2) start=[0,0,0,0] step=[1,1,1,1]
    %6 = f32[1,20,1] reshape(%5)
    %7 = f32[1,1] reduce(%4, %6) moments axes=[1] of 20480 by 1024
    %8 = f32[] reshape(%7)
    y = f32[] div(%8, 20480)
  )");
}

TEST_CASE("split-reductions cuts a dot that is deeper than a chain of runs") {
  const Graph graph =
      make_graph("a f32[1,131072] b f32[131072,1]", {node("y", "matmul", "'a', 'b'")});
  check_pass(split_reductions, graph, R"(
    %0 = f32[1,1,131072] reshape(a)
    %1 = f32[1,131072,1] reshape(b)
    %2 = f32[1,1,1] dot(%0, %1)
    y = f32[1,1] reshape(%2)
    ==>
    %0 = f32[1,1,131072] reshape(a)
    %1 = f32[1,131072,1] reshape(b)
    %2 = f32[1,1,2,65536] reshape(%0)
    %3 = f32[1,2,1,65536] transpose(%2) axes=[0,2,1,3]
    %4 = f32[2,1,65536] reshape(%3)
    %5 = f32[1,2,65536,1] reshape(%1)
    %6 = f32[2,65536,1] reshape(%5)
    %7 = f32[2,1,1] dot(%4, %6)
    %8 = f32[1,2,1] reshape(%7)
    %9 = f32[1,1] reduce(%8) add axes=[1] chain
    %10 = f32[1,1,1] reshape(%9)
    y = f32[1,1] reshape(%10)
  )");
}

TEST_CASE("split-reductions leaves the longest row that one kernel reduces") {
  const Graph graph = make_graph("x f32[2,16384]", {node("y", "sum", "'x'", "'axes': [1]")});
  check_pass(split_reductions, graph, R"(
    y = f32[2] reduce(x) add axes=[1]
  )");
}

int64_t reductions_after_split(const Graph& graph) {
  std::istringstream ops(ops_after(split_reductions, graph));
  return std::count(std::istream_iterator<std::string>(ops), {}, "reduce");
}

TEST_CASE("split-reductions cuts what is too long for one kernel, and nothing else") {
  const auto sum = [](const std::string& type, const std::string& axes) {
    return make_graph("x " + type, {node("y", "sum", "'x'", "'axes': " + axes)});
  };
  CHECK(reductions_after_split(sum("f32[2,16384]", "[1]")) == 1);
  CHECK(reductions_after_split(sum("f32[2,16385]", "[1]")) == 2);
  CHECK(reductions_after_split(sum("f32[1024,3]", "[0]")) == 1);
  CHECK(reductions_after_split(sum("f32[1025,3]", "[0]")) == 2);
  CHECK(reductions_after_split(sum("f32[40,2,30,3]", "[0, 2]")) == 2);
  CHECK(reductions_after_split(
            make_graph("x f32[2,66000]", {node("y", "matmul", "'x', 't'"),
                                          node("t", "transpose", "'x'", "'perm': [1, 0]")})) == 1);
}

TEST_CASE("split-reductions pads a chain with -0") {
  const Graph graph = make_graph(
      "x f32[300]", {node("y", "reduce_window", "'x'", "'combine': 'add', 'window': [300]")});
  const Tensor zeros = tensor_of({DType::F32, {300}}, std::vector(300, -0.0));
  CHECK(reductions_after_split(graph) == 2);
  CHECK(show(evaluate(split_reductions(graph), {zeros})[0]) == "f32[1] -0");
}

TEST_CASE("split-reductions pads no ranged row that one block holds") {
  const Graph graph = ranged_graph({{"n", {0, 20000}}}, "x f32[n]", {node("y", "sum", "'x'")});
  check_pass(split_reductions, graph, R"(
    y = f32[] reduce(x) add axes=[0]
    ==>
    %0 = f32[1,n,1] reshape(x)
    %1 = f32[1,1024*((n + 1023)/1024),1] pad(%0, 0) low=[0,0,0] interior=[0,0,0]
    %2 = f32[1,(n + 1023)/1024,1024,1] reshape(%1)
    %3 = f32[1,(n + 1023)/1024,min(n, 1024),1] slice(%2) start=[0,0,0,0] step=[1,1,1,1]
    %4 = f32[1,(n + 1023)/1024,1] reduce(%3) add axes=[2]
    %5 = f32[1,1] reduce(%4) add axes=[1]
    y = f32[] reshape(%5)
  )");
}

TEST_CASE("split-reductions cuts a ranged length by its bound") {
  const auto cut = [](int64_t high, const char* type, const char* op) {
    return reductions_after_split(
        ranged_graph({{"n", {0, high}}}, cat("x ", type), {node("y", op, "'x'", "'axes': [1]")}));
  };
  CHECK(cut(16384, "f32[1,n]", "sum") == 1);
  for (const char* op : {"sum", "prod", "reduce_max", "var"}) {
    CHECK(cut(1024, "f32[1,n,2]", op) == 1);
    CHECK(cut(2100, "f32[1,n,2]", op) == 2);
  }
  CHECK(cut(700, "f32[1,3*n+1,2]", "var") == 2);
  CHECK(cut(3, "f32[1,1024*n,2]", "sum") == 2);
}

TEST_CASE("split-reductions cuts a ranged depth") {
  const Graph graph =
      ranged_graph({{"k", {0, 66000}}}, "a f32[1,k] b f32[k,2]", {node("y", "matmul", "'a', 'b'")});
  CHECK(reductions_after_split(graph) == 1);
}

TEST_CASE("a ranged chain of -0 is -0, and +0 where it is empty") {
  Builder builder({}, {{"n", {0, 600}}});
  const Value x = ranged_input(builder, "x", {DType::F32, {Size::dim("n", {0, 600})}});
  builder.output("y", reduce(x, {0}, Combine::Add, Order::Chain));
  const Graph split = split_reductions(std::move(builder).finish());
  for (const int64_t n : {0, 1, 256, 300}) {
    const Tensor zeros = tensor_of({DType::F32, {n}}, std::vector(n, -0.0));
    CHECK_EQ(show(evaluate(specialize(split, {{"n", n}}), {zeros})[0]),
             n == 0 ? "f32[] 0" : "f32[] -0");
  }
}

}  // namespace
}  // namespace detc::test
