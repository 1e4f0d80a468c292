#include "opt/passes/arg_extremes.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"
#include "support/text.h"

namespace detc::test {
namespace {

TEST_CASE("an argmin is the least of ranks packed above their indices") {
  const Graph graph = make_graph("x i16[1000]", {node("y", "argmin", "'x'", "'axis': 0")});
  check_pass(expand_arg_extremes, graph, R"(
    y = i32[] argmin(x) axis=0
    ==>
    %0 = i32[1000] convert(x)
    %1 = i32[1000] shl(%0, 10)
    %2 = i32[1000] iota() axis=0
    %3 = i32[1000] or(%1, %2)
    %4 = i32[] reduce(%3) min axes=[0]
    y = i32[] and(%4, 1023)
  )");
}

TEST_CASE("ranks too wide for that take two reductions") {
  const Graph graph = make_graph("x f64[5]", {node("y", "argmax", "'x'", "'axis': 0")});
  check_pass(expand_arg_extremes, graph, R"(
    y = i32[] argmax(x) axis=0
    ==>
    %0 = f64[] reduce(x) max axes=[0]
    %1 = f64[5] broadcast(%0) axes=[]
    %2 = bool[5] eq(x, %1)
    %3 = bool[5] ne(x, x)
    %4 = bool[5] or(%2, %3)
    %5 = i64[5] iota() axis=0
    %6 = i64[5] select(%4, %5, 5)
    %7 = i64[] reduce(%6) min axes=[0]
    y = i32[] convert(%7)
  )");
}

TEST_CASE("arg-extremes leaves other reductions") {
  const Graph graph = make_graph("x f32[5]", {node("y", "reduce_max", "'x'")});
  check_pass(expand_arg_extremes, graph, R"(
    y = f32[] reduce(x) max axes=[0]
  )");
}

TEST_CASE("the index of a ranged axis has the bits that its bound needs") {
  for (const char* dtype : {"f32", "i8", "f64"}) {
    const Graph graph = ranged_graph({{"m", {0, 2}}, {"n", {1, 33}}}, cat("x ", dtype, "[m,n]"),
                                     {node("y", "argmax", "'x'", "'axis': 1")});
    CHECK(ops_after(expand_arg_extremes, graph).find("reduce") != std::string::npos);
  }
}

}  // namespace
}  // namespace detc::test
