#include <doctest/doctest.h>

#include "e2e/ranges/thresholds.h"
#include "support/error.h"
#include "support/text.h"

namespace detc::test {
namespace {

std::string argsort(const std::string& type, const std::string& attributes = {}) {
  return graph_text("x " + type, {node("y", "argsort", "'x'", attributes)});
}

std::string top_k(const std::string& type, const std::string& k) {
  return graph_text("x " + type, {node("['v', 'y']", "top_k", "'x'", "'k': " + k)}, "'v', 'y'");
}

TEST_CASE("a sort takes ranged rows of a ranged length") {
  const std::vector<Dims> sizes = {{1, 66'000}, {0, 5},    {5, 0},      {1, 1},    {300, 2},
                                   {9, 15},     {9, 33},   {3, 128},    {3, 129},  {2, 192},
                                   {2, 193},    {2, 1024}, {2, 1025},   {1, 4095}, {1, 4096},
                                   {1, 8192},   {2, 8193}, {1, 32'769}, {70, 7}};
  CHECK(ranged_disagreement(argsort("f32[m,n]"), {{"m", {0, 300}}, {"n", {0, 70'000}}},
                            sizes_of({"m", "n"}, sizes)) == "");
}

TEST_CASE("narrow and wide keys are sorted at ranged lengths") {
  const std::vector<DimValues> sizes = sizes_of({"n"}, {{17'000}, {0}, {3}, {200}, {5000}, {130}});
  for (const std::string type : {"bool[n]", "bf16[n]", "i64[n]"}) {
    CAPTURE(type);
    CHECK(ranged_disagreement(argsort(type, "'descending': true"), {{"n", {0, 17'000}}}, sizes) ==
          "");
  }
}

TEST_CASE("a sort takes a ranged axis that is not the last, and other operands") {
  const std::string graph = graph_text(
      "x f32[n,m] v i16[n,m]",
      {node("k", "floor", "'x'"), node("['y', 'z']", "sort", "'k', 'v'", "'axis': 0")}, "'y', 'z'");
  CHECK(ranged_disagreement(graph, {{"m", {1, 20}}, {"n", {0, 300}}},
                            sizes_of({"m", "n"}, {{3, 300}, {2, 0}, {1, 1}, {20, 17}})) == "");
}

TEST_CASE("a GPU's sort launches only what the run's length needs") {
  const Thresholds gpu(argsort("f32[n]"), {{"n", {0, 100'000}}});
  for (const auto& [n, launches] :
       {std::pair(0, 0), {100, 1}, {8192, 1}, {8193, 8}, {65'536, 8}, {65'537, 12}}) {
    CHECK(std::ssize(gpu.launches_at({{"n", n}})) == launches);
  }
}

TEST_CASE("a CPU's sort reserves a workspace only for the rows that it may cut into parts") {
  const auto arena = [](int64_t rows) {
    const DimRanges ranges = {{"m", {1, rows}}, {"n", {1, 70'000}}};
    const Graph graph = graph_of(argsort("u8[m,n]"), {.ranges = ranges});
    return CompiledGraph(graph, {.targets = {"x86-64-v3"}}).plan("x86-64-v3").arena_bytes;
  };
  CHECK(arena(1000) == arena(15));
}

TEST_CASE("top_k takes ranged rows of a ranged length") {
  const std::vector<Dims> sizes = {{1, 50'000}, {0, 50},   {3, 40},   {2, 575},  {2, 576},
                                   {2, 1024},   {2, 1025}, {2, 4096}, {2, 4100}, {40, 64}};
  CHECK(ranged_disagreement(top_k("f32[m,n]", "40"), {{"m", {0, 40}}, {"n", {40, 300'000}}},
                            sizes_of({"m", "n"}, sizes)) == "");
}

TEST_CASE("top_k takes a ranged k") {
  const std::vector<Dims> sizes = {{33'000, 300}, {0, 0},      {5, 0},         {1, 1},
                                   {64, 8},       {200, 33},   {300, 300},     {2000, 1},
                                   {2000, 500},   {2000, 501}, {16'390, 2048}, {9000, 5000}};
  for (const std::string type : {"bf16[2,n]", "i64[n]"}) {
    CAPTURE(type);
    CHECK(ranged_disagreement(top_k(type, "'k'"), {{"n", {0, 40'000}}, {"k", {0, 5000}}},
                              sizes_of({"n", "k"}, sizes)) == "");
  }
  CHECK(ranged_disagreement(top_k("u8[3,n]", "'min(n, 5)'"), {{"n", {0, 2000}}},
                            sizes_of({"n"}, {{2000}, {0}, {1}, {5}, {20}, {128}})) == "");
}

TEST_CASE("a row that may pass the limit is refused") {
  const Graph graph =
      graph_of(argsort("u8[n]", "'dtype': 'i64'"), {.ranges = {{"n", {1, int64_t{1} << 31}}}});
  CHECK_THROWS_WITH_AS(CompiledGraph{graph},
                       doctest::Contains("cannot sort 2147483648 elements along one axis"), Error);
}

}  // namespace
}  // namespace detc::test
