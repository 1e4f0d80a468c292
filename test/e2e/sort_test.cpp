#include <doctest/doctest.h>

#include <limits>
#include <numeric>

#include "e2e/same_bits.h"
#include "support/error.h"
#include "support/text.h"

namespace detc::test {
namespace {

Graph argsort(const std::string& type, const std::string& attributes = {}) {
  return make_graph("x " + type, {node("y", "argsort", "'x'", attributes)});
}

Graph top_k(const std::string& type, int64_t k) {
  return make_graph("x " + type, {node("['v', 'y']", "top_k", "'x'", cat("'k': ", k))}, "'v', 'y'");
}

/// Special values have many ties, and reach every digit of a key.
std::string disagreement_once(const Graph& graph) {
  return disagreement(graph, seeded_inputs(graph, 1));
}

/// An argsort of `u32` keys that is told how many bits they have.
Graph narrow_argsort(const std::string& shape, int key_bits) {
  Graph graph = argsort("u32" + shape);
  for (Node& each : graph.nodes) {
    if (each.op == Op::ArgSort) each.attributes = SortAttributes{.key_bits = key_bits};
  }
  return graph;
}

TEST_CASE("rows of any length are sorted stably") {
  for (const std::string shape : {"[5,1]", "[300,2]", "[70,7]", "[9,33]", "[3,128]", "[3,129]",
                                  "[270,193]", "[2,1000]", "[8192]", "[2,8193]", "[70001]"}) {
    CAPTURE(shape);
    CHECK(disagreement_once(argsort("f32" + shape)) == "");
  }
  CHECK(disagreement(argsort("f32[0,4]")) == "");
  CHECK(disagreement(argsort("f32[4,0]")) == "");
}

TEST_CASE("every dtype sorts in both directions") {
  for (const DType dtype : kDTypes) {
    CAPTURE(to_string(dtype));
    CHECK(disagreement_once(make_graph(
              cat("a ", dtype, "[4,50] b ", dtype, "[300]"),
              {node("y", "argsort", "'a'"), node("z", "argsort", "'b'", "'descending': true")},
              "'y', 'z'")) == "");
  }
  for (const std::string type : {"bool[40000]", "i8[2,17000]", "bf16[33000]", "f64[33000]"}) {
    CAPTURE(type);
    CHECK(disagreement_once(argsort(type, "'descending': true, 'dtype': 'i64'")) == "");
  }
}

TEST_CASE("a sort takes any axis, computed keys and other operands") {
  CHECK(disagreement(argsort("f16[200,3,5]", "'axis': 0, 'dtype': 'u8'")) == "");
  const std::string sort = node("['y', 'z']", "sort", "'k', 'v'", "'axis': 1");
  CHECK(disagreement(make_graph("x f32[2,300,3] v i16[2,300,3]", {node("k", "floor", "'x'"), sort},
                                "'y', 'z'")) == "");
}

TEST_CASE("narrow keys take only the passes that they need") {
  for (const auto& [length, bits, launches] :
       {std::tuple(1'100'000, 17, 6), std::tuple(20'000, 19, 4), std::tuple(16'384, 13, 1)}) {
    const Graph graph = narrow_argsort(cat('[', length, ']'), bits);
    Tensor keys({DType::U32, {length}});
    for (int64_t i = 0; i < length; ++i)
      keys.set_bits(i, uint32_t(i * i * 2654435761U) >> (32 - bits));
    CHECK(disagreement(graph, {keys}) == "");
    CHECK(std::ssize(CompiledGraph(graph, {.targets = {"sm_80"}}).plan().launches) == launches);
  }
}

TEST_CASE("top_k takes any k of any row") {
  for (const auto& [type, k] :
       std::vector<std::pair<std::string, int64_t>>{{"f32[3,5]", 0},
                                                    {"f32[40,64]", 8},
                                                    {"f32[2,300]", 300},
                                                    {"f32[1,50000]", 40},
                                                    {"bf16[3,4099]", 5},
                                                    {"i64[2,9000]", 300},
                                                    {"bool[2,2000]", 1},
                                                    {"u8[1,70000]", 200},
                                                    {"i32[1,9000]", 5000}}) {
    CAPTURE(type);
    CHECK(disagreement_once(top_k(type, k)) == "");
  }
}

TEST_CASE("top_k is right on rows that ascend, descend or never change") {
  constexpr int64_t kLength = 5000;
  std::vector<double> numbers(3 * kLength, -std::numeric_limits<double>::infinity());
  std::iota(numbers.begin(), numbers.begin() + kLength, 0);
  std::iota(numbers.rbegin(), numbers.rbegin() + kLength, 0);
  CHECK(disagreement(top_k("f32[3,5000]", 40), {tensor_of({DType::F32, {3, kLength}}, numbers)}) ==
        "");
}

TEST_CASE("top_k of one wide row is parallel, and keeps only candidates") {
  const CompiledGraph compiled(top_k("f32[1,50000]", 40));
  for (const auto& [target, plan] : compiled.variant().targets) {
    CAPTURE(target);
    CHECK(plan.launches[0].tasks > 1);
    CHECK(plan.arena_bytes < 8192);
  }
}

TEST_CASE("a row past the limit is refused, and a tensor past it is not") {
  CHECK_THROWS_WITH_AS(CompiledGraph(argsort("u8[2147483648]", "'dtype': 'i64'")),
                       doctest::Contains("cannot sort 2147483648 elements along one axis"), Error);
  CHECK(CompiledGraph(argsort("u8[3,1000000000]")).plan().launches[0].index_bits == 64);
}

}  // namespace
}  // namespace detc::test
