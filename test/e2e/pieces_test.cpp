#include <doctest/doctest.h>

#include <algorithm>

#include "e2e/same_bits.h"
#include "frontend/ir/scalar.h"
#include "support/text.h"

namespace detc::test {
namespace {

constexpr int kSmallLimit = 9000;

bool all_32_bits(const CompiledGraph& compiled) {
  return std::ranges::all_of(compiled.variant().targets, [](const auto& target) {
    return std::ranges::all_of(target.second.launches,
                               [](const Launch& launch) { return launch.index_bits == 32; });
  });
}

void check_split(const Graph& graph) {
  const CompileOptions small{.index_limit = kSmallLimit};
  CHECK(CompiledGraph(graph, {.targets = {"sm_80"}, .index_limit = kSmallLimit})
            .plan()
            .launches.size() > CompiledGraph(graph, {.targets = {"sm_80"}}).plan().launches.size());
  CHECK(disagreement(graph, small) == "");
}

TEST_CASE("loops are cut into pieces with the same bits") {
  check_split(make_graph("x f32[301,77] b f32[77]", {node("y", "add", "'x', 'b'")}));
  check_split(make_graph("x i8[20001]", {node("y", "reverse", "'x'", "'axes': [0]")}));
  check_split(make_graph("x f32[5,60,70]", {node("y", "transpose", "'x'", "'perm': [0, 2, 1]")}));
}

TEST_CASE("reductions are cut into pieces with the same bits") {
  check_split(make_graph("x f32[33000]", {node("y", "var", "'x'")}));
  check_split(make_graph("x f16[33000]", {node("y", "sum", "'x'")}));
  check_split(make_graph("x f32[33000]", {node("y", "argmax", "'x'", "'axis': 0")}));
  check_split(make_graph("x f32[7000,3]", {node("y", "std", "'x'", "'axes': [0]")}));
  check_split(make_graph("x f32[70,300]", {node("y", "softmax", "'x'")}));
}

TEST_CASE("a kernel that no cut helps stays whole") {
  const Graph graph = make_graph("x f32[100,300]", {node("y", "sum", "'x'", "'axes': [0]")});
  CHECK(CompiledGraph(graph, {.index_limit = kSmallLimit}).plan().launches.size() == 1);
}

TEST_CASE("huge loops and reductions index with 32 bits") {
  const std::string x = "x f16[9000001,500]";
  for (const Graph& graph :
       {make_graph(x, {node("y", "neg", "'x'")}), make_graph(x, {node("y", "sum", "'x'")}),
        make_graph(x, {node("y", "std", "'x'", "'axes': [0]")}),
        make_graph(x, {node("y", "var", "'x'", "'axes': [1]")})}) {
    CHECK(all_32_bits(CompiledGraph(graph)));
  }
}

TEST_CASE("the variance of more than 2^31 numbers is right") {
  constexpr int64_t kCount = (int64_t{1} << 31) + 100'000'001;
  const Graph graph = make_graph(
      "", {node("i", "iota", "", cat("'shape': [", kCount, "], 'axis': 0, 'dtype': 'f64'")),
           node("y", "var", "'i'")});
  const CompiledGraph compiled(graph, {.targets = {"host"}});
  CHECK(all_32_bits(compiled));
  const std::string host = compiled.variant().targets.begin()->first;
  CHECK(number_of(compiled.run(host, {})[0].bits(0), DType::F64) ==
        doctest::Approx((double(kCount) * double(kCount) - 1) / 12).epsilon(1e-12));
}

}  // namespace
}  // namespace detc::test
