#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "support/text.h"

namespace detc::test {
namespace {

Graph reduction(const std::string& op, const std::string& type, const std::string& axes) {
  return make_graph("x " + type, {node("y", op, "'x'", "'axes': " + axes)});
}

TEST_CASE("rows of any length are summed in lanes") {
  for (const int64_t length : {1, 2, 5, 17, 32, 33, 384, 1024, 1025, 5000, 16384, 16385, 70'000}) {
    CAPTURE(length);
    CHECK(disagreement(reduction("sum", cat("f32[3,", length, ']'), "[1]")) == "");
  }
  CHECK(disagreement(reduction("sum", "f32[5000,128]", "[1]")) == "");
  CHECK(disagreement(reduction("sum", "f32[1100000]", "[0]")) == "");
}

TEST_CASE("columns of any length are summed in lanes") {
  for (const std::string shape :
       {"[3,1000]", "[9,7]", "[31,65]", "[100,2]", "[1024,40]", "[1025,600]", "[40,20000]"}) {
    CAPTURE(shape);
    CHECK(disagreement(reduction("sum", "f32" + shape, "[0]")) == "");
  }
}

TEST_CASE("short rows and narrow columns have the interpreter's bits") {
  const auto both = [](const std::string& type, const std::string& axes) {
    return make_graph(
        "x " + type,
        {node("a", "sum", "'x'", "'axes': " + axes), node("b", "var", "'x'", "'axes': " + axes)},
        "'a', 'b'");
  };
  for (const std::string type :
       {"f32[37,2]", "f32[37,3]", "f64[37,11]", "f16[48,16]", "f32[37,100]", "f32[140000,5]"}) {
    CAPTURE(type);
    CHECK(disagreement(both(type, "[1]")) == "");
  }
  for (const std::string type :
       {"f32[1,3000,2]", "f32[5,77,3]", "f64[2,1100,7]", "f16[1,2048,16]"}) {
    CAPTURE(type);
    CHECK(disagreement(both(type, "[1]")) == "");
  }
}

TEST_CASE("any axes can be reduced") {
  for (const std::string axes : {"[1]", "[0, 2]", "[1, 3]", "[0, 1, 2]", "[0, 1, 2, 3]"}) {
    CAPTURE(axes);
    CHECK(disagreement(reduction("mean", "f32[6,37,5,12]", axes)) == "");
  }
}

TEST_CASE("every combiner works on every kind of dtype") {
  for (const std::string axes : {"[0]", "[1]"}) {
    for (const std::string dtype : {"i8", "u32", "i64", "bf16", "f32", "f64"}) {
      CAPTURE(dtype);
      const std::string attribute = "'axes': " + axes;
      CHECK(disagreement(
                make_graph(cat("x ", dtype, "[7,1100]"),
                           {node("a", "sum", "'x'", attribute), node("b", "prod", "'x'", attribute),
                            node("c", "reduce_min", "'x'", attribute),
                            node("d", "reduce_max", "'x'", attribute)},
                           "'a', 'b', 'c', 'd'")) == "");
    }
    CHECK(disagreement(reduction("any", "bool[6,5]", axes)) == "");
    CHECK(disagreement(reduction("all", "bool[6,5]", axes)) == "");
  }
}

TEST_CASE("extremes order zeros and keep NaN") {
  const Graph graph = make_graph("x f32[4,6]",
                                 {node("low", "reduce_min", "'x'", "'axes': [1]"),
                                  node("high", "reduce_max", "'x'", "'axes': [1]")},
                                 "'low', 'high'");
  const double nan = __builtin_nan(""), inf = __builtin_inf();
  CHECK(disagreement(graph, {tensor_of({DType::F32, {4, 6}},
                                       {0,    -0.0, 0,    0,    0,    0,    -0.0, -0.0,
                                        -0.0, 0,    -0.0, -0.0, 1,    -inf, nan,  inf,
                                        2,    3,    -inf, -inf, -inf, -inf, -inf, -inf})}) == "");
}

TEST_CASE("softmax and the norms have the interpreter's bits") {
  for (const int64_t length : {1, 3, 20, 128, 1000, 3000, 20'000}) {
    for (const std::string dtype : {"f32", "f16"}) {
      CAPTURE(length);
      const std::string row = cat(dtype, '[', length, ']');
      CHECK(disagreement(
                make_graph(cat("x ", dtype, "[5,", length, "] g ", row, " b ", row),
                           {node("s", "softmax", "'x'"), node("n", "layer_norm", "'x', 'g', 'b'")},
                           "'s', 'n'")) == "");
    }
  }
  CHECK(disagreement(
            make_graph("x f32[4,50,30]", {node("y", "log_softmax", "'x'", "'axis': 1")})) == "");
}

TEST_CASE("one column reduction can feed another in the same kernel") {
  const Graph graph = make_graph(
      "x f32[200,70]", {node("m", "mean", "'x'", "'axes': [0]"), node("d", "sub", "'x', 'm'"),
                        node("q", "mul", "'d', 'd'"), node("y", "sum", "'q'", "'axes': [0]")});
  CHECK(CompiledGraph(graph).plan().launches.size() == 1);
  CHECK(disagreement(graph) == "");
}

TEST_CASE("windows are chains") {
  for (const std::string attributes :
       {"'combine': 'max', 'window': [1, 3, 3], 'strides': [1, 2, 2], 'padding': [[0, 0], [1, 1], "
        "[1, 1]]",
        "'combine': 'add', 'window': [2, 2, 3], 'dilation': [1, 3, 2]",
        "'combine': 'add', 'window': [1, 20, 19], 'strides': [1, 7, 5]"}) {
    CAPTURE(attributes);
    CHECK(disagreement(
              make_graph("x f32[3,40,37]", {node("y", "reduce_window", "'x'", attributes)})) == "");
  }
}

}  // namespace
}  // namespace detc::test
