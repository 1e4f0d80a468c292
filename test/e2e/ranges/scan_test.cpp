#include <doctest/doctest.h>

#include "e2e/ranges/thresholds.h"
#include "support/text.h"

namespace detc::test {
namespace {

std::string cumsum(const std::string& type, int axis) {
  return graph_text("x " + type, {node("y", "cumsum", "'x'", cat("'axis': ", axis))});
}

TEST_CASE("a scan takes ranged rows of a ranged length") {
  const std::vector<Dims> sizes = {{1, 70'000}, {0, 5},    {5, 0},      {1, 1},      {1100, 1},
                                   {700, 7},    {300, 33}, {9, 255},    {9, 256},    {290, 257},
                                   {2, 8192},   {2, 8193}, {1, 16'384}, {2, 16'385}, {1, 65'536},
                                   {2, 65'537}, {3, 2}};
  CHECK(ranged_disagreement(cumsum("f32[m,n]", 1), {{"m", {0, 2000}}, {"n", {0, 200'000}}},
                            sizes_of({"m", "n"}, sizes)) == "");
}

TEST_CASE("a scan takes ranged rows of a fixed length, and short or aligned ranged ones") {
  const std::vector<DimValues> sizes = sizes_of({"n"}, {{300}, {0}, {1}, {7}, {8}, {65}, {256}});
  for (const std::string type : {"f32[n,601]", "i16[n,12]", "bf16[5,n]", "f32[3,4*n]"}) {
    CAPTURE(type);
    CHECK(ranged_disagreement(cumsum(type, 1), {{"n", {0, 300}}}, sizes) == "");
  }
}

TEST_CASE("a scan takes columns with every axis ranged") {
  const std::vector<Dims> sizes = {{1, 66'000, 2}, {0, 3, 3},    {3, 0, 3},     {3, 3, 0},
                                   {1, 1, 1},      {4, 39, 1},   {2, 256, 5},   {2, 257, 16},
                                   {1, 700, 45},   {2, 5, 1100}, {16, 2, 1100}, {1, 3, 17}};
  CHECK(ranged_disagreement(cumsum("f32[m,n,c]", 1),
                            {{"m", {0, 16}}, {"n", {0, 70'000}}, {"c", {0, 1100}}},
                            sizes_of({"m", "n", "c"}, sizes)) == "");
}

TEST_CASE("a scan in several sweeps has as many levels as the run needs") {
  const std::vector<DimValues> sizes =
      sizes_of({"n"}, {{66'000}, {16'385}, {0}, {8193}, {8192}, {65'536}, {300}, {1}});
  for (const std::string type : {"f64[n]", "f32[n,2]"}) {
    CAPTURE(type);
    CHECK(ranged_disagreement(cumsum(type, 0), {{"n", {0, 20'000'000}}}, sizes) == "");
  }
  const Thresholds gpu(cumsum("f64[n]", 0), {{"n", {0, 20'000'000}}});
  for (const auto& [n, launches] :
       {std::pair(0, 0), {8192, 1}, {65'536, 3}, {65'537, 4}, {20'000'000, 5}}) {
    CHECK(std::ssize(gpu.launches_at({{"n", n}})) == launches);
  }
}

TEST_CASE("every kind of scan takes a ranged axis, and producers") {
  const std::string graph = graph_text("x i32[n,m] f f16[m,n]",
                                       {node("t", "transpose", "'x'", "'perm': [1, 0]"),
                                        node("a", "cumsum", "'t'", "'axis': 1, 'exclusive': true"),
                                        node("b", "cumprod", "'f'", "'axis': 0"),
                                        node("c", "cummax", "'f'", "'axis': 1, 'reverse': true")},
                                       "'a', 'b', 'c'");
  CHECK(ranged_disagreement(graph, {{"m", {0, 40}}, {"n", {0, 600}}},
                            sizes_of({"m", "n"}, {{3, 530}, {0, 2}, {2, 0}, {1, 1}, {40, 9}})) ==
        "");
}

}  // namespace
}  // namespace detc::test
