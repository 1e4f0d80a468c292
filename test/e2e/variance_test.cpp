#include <doctest/doctest.h>

#include <cmath>

#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/scalar.h"
#include "opt/passes/split_reductions.h"
#include "support/text.h"

namespace detc::test {
namespace {

Graph variance(const std::string& type, const std::string& attributes = "") {
  return make_graph("x " + type, {node("y", "var", "'x'", attributes)});
}

double evaluated(const std::string& op, const std::vector<double>& terms, double correction = 0) {
  const Graph graph =
      make_graph(cat("x f32[", terms.size(), ']'),
                 {node("y", op, "'x'", "'correction': " + std::to_string(correction))});
  return number_of(evaluate(graph, {tensor_of(graph.inputs[0].type, terms)})[0].bits(0),
                   DType::F32);
}

TEST_CASE("a variance divides by the count less the correction") {
  CHECK(evaluated("var", {1, 3, 5, 7}) == 5);
  CHECK(evaluated("var", {1, 3, 5, 7}, 1.5) == 8);
  CHECK(evaluated("std", {1, 3, 5, 7}, -1) == 2);
  CHECK(evaluated("var", {4}) == 0);
  CHECK(std::isinf(evaluated("var", {1, 3}, 5)));
  CHECK(std::isnan(evaluated("var", {4}, 1)));
  CHECK(std::isnan(evaluated("var", {})));
  CHECK(std::isnan(evaluated("var", {1, INFINITY})));
}

TEST_CASE("a variance does not cancel under a large mean, and overflows near 1e19") {
  std::vector<double> terms(5000);
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = 10'000 + double(i % 5);
  CHECK(evaluated("var", terms) == doctest::Approx(2).epsilon(1e-3));
  CHECK(evaluated("var", std::vector<double>(5000, 3e38)) == 0);
  CHECK(evaluated("std", {-1e19, 1e19}) == doctest::Approx(1e19));
  CHECK(std::isinf(evaluated("std", {-2e19, 2e19})));
}

TEST_CASE("the variance of rows has the interpreter's bits") {
  for (const int64_t length : {1, 3, 7, 21, 32, 45, 512, 1025, 4999, 16385}) {
    CAPTURE(length);
    CHECK(disagreement(variance(cat("f32[3,", length, ']'), "'axes': [1]")) == "");
  }
  CHECK(disagreement(variance("f32[5000,76]", "'axes': [1]")) == "");
  CHECK(disagreement(variance("f64[2,2100]", "'axes': [1]")) == "");
}

TEST_CASE("the variance of columns has the interpreter's bits") {
  for (const std::string type : {"f32[3,1000]", "f32[31,65]", "f16[100,2]", "f64[1024,40]",
                                 "f32[2070,2]", "f32[1030,70]", "f32[37,20000]"}) {
    CAPTURE(type);
    CHECK(disagreement(variance(type, "'axes': [0]")) == "");
  }
  for (const std::string axes : {"[]", "[1]", "[0, 2]", "[0, 1, 2]"}) {
    CAPTURE(axes);
    CHECK(disagreement(variance("bf16[6,37,5,12]", "'axes': " + axes)) == "");
  }
}

TEST_CASE("blocks of blocks merge with their own counts") {
  for (const std::string type : {"f32[1100000,1]", "f32[1050000,2]"}) {
    CAPTURE(type);
    const Graph graph = variance(type, "'axes': [0]");
    const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
    CHECK(disagreement(graph, inputs) == "");
    CHECK(first_difference(evaluate(split_reductions(graph), inputs), evaluate(graph, inputs)) ==
          "");
  }
}

TEST_CASE("a variance fuses with its producers and its users") {
  for (const int64_t length : {12, 300, 3000}) {
    CAPTURE(length);
    const Graph graph = make_graph(
        cat("x f32[9,", length, ']'),
        {node("t", "abs", "'x'"), node("s", "std", "'t'", "'axes': [1], 'keepdims': true"),
         node("y", "div", "'x', 's'")});
    CHECK(CompiledGraph(graph).plan().launches.size() == 1);
    CHECK(disagreement(graph) == "");
  }
}

}  // namespace
}  // namespace detc::test
