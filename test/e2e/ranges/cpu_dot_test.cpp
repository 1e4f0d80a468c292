#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "target/target.h"

namespace detc::test {
namespace {

CompileOptions on_cpus() {
  CompileOptions options{.targets = {"host"}};
  if (resolve_targets({"host"})[0].name == "x86-64-v4") options.targets.emplace_back("x86-64-v3");
  return options;
}

std::vector<DimValues> each_of(const std::string& name, const Dims& sizes) {
  std::vector<DimValues> all;
  for (const int64_t size : sizes) all.push_back({{name, size}});
  return all;
}

TEST_CASE("a CPU's dot takes every short tile of rows") {
  const std::string graph =
      graph_text("x f32[m,300] bias f32[100]",
                 {R"({"name": "w", "dtype": "f32", "shape": [300, 100], "value": 0.37})",
                  node("i", "iota", "", "'shape': [300, 100], 'axis': 0, 'dtype': 'f32'"),
                  node("weights", "mul", "'w', 'i'"), node("p", "matmul", "'x', 'weights'"),
                  node("y", "add", "'p', 'bias'")});
  CHECK(ranged_disagreement(graph, {{"m", {0, 500}}},
                            each_of("m", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 37, 193, 1}),
                            on_cpus()) == "");
}

TEST_CASE("a CPU's dot takes ranges on all four axes, in any layout") {
  const DimRanges ranges{{"b", {1, 3}}, {"k", {0, 600}}, {"m", {1, 200}}, {"n", {1, 400}}};
  std::vector<DimValues> sizes;
  for (const Dims& each : std::vector<Dims>{{1, 0, 3, 5},
                                            {1, 1, 1, 1},
                                            {2, 7, 4, 16},
                                            {3, 37, 5, 17},
                                            {1, 256, 8, 48},
                                            {2, 257, 13, 49},
                                            {1, 515, 2, 33},
                                            {1, 30, 200, 400}}) {
    sizes.push_back({{"b", each[0]}, {"k", each[1]}, {"m", each[2]}, {"n", each[3]}});
  }
  const std::string swap = "'perm': [0, 2, 1]";
  CHECK(ranged_disagreement(
            graph_text("p f32[b,m,k] q f32[b,k,n]", {node("y", "matmul", "'p', 'q'")}), ranges,
            sizes, on_cpus()) == "");
  CHECK(ranged_disagreement(
            graph_text("p f16[b,k,m] q f16[b,n,k]",
                       {node("l", "transpose", "'p'", swap), node("r", "transpose", "'q'", swap),
                        node("y", "matmul", "'l', 'r'")}),
            ranges, sizes, on_cpus()) == "");
}

TEST_CASE("a CPU's convolution takes a ranged batch, height and width") {
  const std::string graph =
      graph_text("x f32[b,5,h,w] k f32[20,5,3,3]",
                 {node("y", "conv", "'x', 'k'", "'strides': [2, 1], 'padding': [[1, 1], [1, 1]]")});
  CHECK(ranged_disagreement(graph, {{"b", {1, 4}}, {"h", {1, 64}}, {"w", {1, 64}}},
                            {{{"b", 1}, {"h", 1}, {"w", 1}},
                             {{"b", 2}, {"h", 9}, {"w", 7}},
                             {{"b", 3}, {"h", 30}, {"w", 33}}},
                            on_cpus()) == "");
}

}  // namespace
}  // namespace detc::test
