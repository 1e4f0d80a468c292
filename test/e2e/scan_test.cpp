#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "support/text.h"

namespace detc::test {
namespace {

Graph along(const std::string& op, const std::string& type, int axis) {
  return make_graph("x " + type, {node("y", op, "'x'", cat("'axis': ", axis))});
}

TEST_CASE("rows of any length are scanned in chain order") {
  for (const std::string shape :
       {"[5,1]", "[3000,2]", "[700,12]", "[300,17]", "[9,256]", "[290,257]", "[600,600]",
        "[3,8192]", "[2,9001]", "[3,20000]", "[1,65536]", "[2,65537]", "[1,200000]"}) {
    CAPTURE(shape);
    CHECK(disagreement(along("cumsum", "f32" + shape, 1)) == "");
  }
}

TEST_CASE("columns of any length are scanned in chain order") {
  for (const std::string shape : {"[1,7,2]", "[50,40,3]", "[2,3000,2]", "[3,256,5]", "[1,700,45]",
                                  "[2,5,1100]", "[1,2,280000]", "[1,66000,4]"}) {
    CAPTURE(shape);
    CHECK(disagreement(along("cumsum", "f32" + shape, 1)) == "");
  }
}

TEST_CASE("every combiner scans every kind of dtype") {
  for (const std::string axis : {"'axis': 0", "'axis': 1"}) {
    for (const std::string dtype : {"i8", "u32", "i64", "bf16", "f64"}) {
      CAPTURE(dtype);
      CHECK(disagreement(
                make_graph(cat("x ", dtype, axis.back() == '0' ? "[300,6]" : "[3,530]"),
                           {node("a", "cumsum", "'x'", axis + ", 'exclusive': true"),
                            node("b", "cumprod", "'x'", axis), node("c", "cummin", "'x'", axis),
                            node("d", "cummax", "'x'", axis + ", 'reverse': true")},
                           "'a', 'b', 'c', 'd'")) == "");
    }
  }
  CHECK(disagreement(along("cummax", "bool[9,7]", 0)) == "");
  CHECK(disagreement(along("cummin", "bool[2,20000]", 1)) == "");
}

TEST_CASE("a GPU scans long rows in one pass, after it clears their totals") {
  for (const std::string type : {"f32[2,140001]", "i16[1,70000]", "bf16[3,20000]"}) {
    CAPTURE(type);
    const Graph graph = along("cumsum", type, 1);
    CHECK(CompiledGraph(graph, {.targets = {"sm_80"}}).plan().launches.size() == 2);
    CHECK(disagreement(graph) == "");
  }
  CHECK(disagreement(along("cumsum", "f64[1,70000]", 1)) == "");
}

TEST_CASE("a scan rounds its own results to a half dtype, unless they have another reader") {
  const auto launches = [](const Graph& graph) {
    CHECK(disagreement(graph) == "");
    return CompiledGraph(graph, {.targets = {"sm_80"}}).plan().launches.size();
  };
  CHECK(launches(along("cumsum", "bf16[9,301]", 1)) == 1);
  CHECK(launches(along("cumprod", "f16[41,70]", 0)) == 1);
  const std::vector nodes = {node("s", "cumsum", "'x'", "'axis': 1"),
                             node("y", "convert", "'s'", "'dtype': 'f16'")};
  CHECK(launches(make_graph("x f32[9,301]", nodes, "'y'")) == 1);
  CHECK(launches(make_graph("x f32[9,301]", nodes, "'y', 's'")) == 2);
  CHECK(launches(make_graph("x bf16[9,301]",
                            {node("y", "cumsum", "'x'", "'axis': 1, 'reverse': true")})) == 2);
}

TEST_CASE("absent carries leave -0 alone") {
  const TensorType type{DType::F32, {66'000}};
  CHECK(disagreement(along("cumsum", "f32[66000]", 0),
                     {tensor_of(type, std::vector(type.elements(), -0.0))}) == "");
}

TEST_CASE("a scan of short rows and its producers are one launch") {
  const Graph graph = make_graph(
      "x f32[500,40]", {node("t", "transpose", "'x'", "'perm': [1, 0]"), node("e", "exp", "'t'"),
                        node("y", "cumsum", "'e'", "'axis': 1")});
  CHECK(CompiledGraph(graph).plan().launches.size() == 1);
  CHECK(disagreement(graph) == "");
}

Graph arg_extremes(const std::string& type, int axis) {
  return make_graph("x " + type,
                    {node("low", "argmin", "'x'", cat("'axis': ", axis)),
                     node("high", "argmax", "'x'", cat("'dtype': 'i64', 'axis': ", axis))},
                    "'low', 'high'");
}

TEST_CASE("argmin and argmax work on every dtype, along rows and columns") {
  for (const DType dtype : kDTypes) {
    CAPTURE(to_string(dtype));
    CHECK(disagreement(arg_extremes(cat(dtype, "[40,9]"), size_of(dtype) == 2 ? 0 : 1)) == "");
  }
  for (const std::string type : {"f32[3,50000]", "u16[2,32768]", "f16[2,32769]", "f64[2,20000]"}) {
    CAPTURE(type);
    CHECK(disagreement(arg_extremes(type, 1)) == "");
  }
  CHECK(disagreement(arg_extremes("f64[1100,5]", 0)) == "");
  CHECK(disagreement(arg_extremes("f32[1,5]", 0)) == "");
}

TEST_CASE("argmin and argmax pick the first NaN, and else the first of equals") {
  const double nan = __builtin_nan(""), inf = __builtin_inf();
  const std::vector<double> rows = {0, -0.0, 0, -0.0, 0, -0.0, -inf, nan, nan, inf, -inf, -inf};
  for (const DType dtype : {DType::BF16, DType::F32, DType::F64}) {
    const CompiledGraph compiled(arg_extremes(cat(dtype, "[4,3]"), 1));
    for (const auto& [target, plan] : compiled.variant().targets) {
      const std::vector<Tensor> picked = compiled.run(target, {tensor_of({dtype, {4, 3}}, rows)});
      CHECK(show(picked[0]) == "i32[4] 0 0 1 1");
      CHECK(show(picked[1]) == "i64[4] 0 0 1 0");
    }
  }
}

TEST_CASE("argmax is one launch with its producers") {
  for (const std::string dtype : {"f32", "f64"}) {
    const Graph graph =
        make_graph(cat("x ", dtype, "[8,1000]"),
                   {node("a", "abs", "'x'"), node("y", "argmax", "'a'", "'axis': 1")});
    CHECK(CompiledGraph(graph).plan().launches.size() == 1);
  }
}

}  // namespace
}  // namespace detc::test
