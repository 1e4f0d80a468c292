#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "support/text.h"

namespace detc::test {
namespace {

/// Each size of `n`, with the same sizes of the other dimensions.
std::vector<DimValues> each_n(const Dims& sizes, const DimValues& others = {}) {
  std::vector<DimValues> all(sizes.size(), others);
  for (size_t i = 0; i < sizes.size(); ++i) all[i]["n"] = sizes[i];
  return all;
}

std::string reductions(const std::string& type, const std::string& axes,
                       const std::vector<std::string>& ops) {
  std::vector<std::string> nodes, outputs;
  for (const std::string& op : ops) {
    nodes.push_back(node(op, op, "'x'", "'axes': " + axes));
    outputs.push_back(cat('\'', op, '\''));
  }
  return graph_text("x " + type, nodes, join(outputs));
}

TEST_CASE("rows end at the real length, on both sides of each schedule's limit") {
  const Dims lengths = {0, 1, 2, 7, 8, 9, 16, 17, 31, 32, 33, 37, 128, 129, 500, 512};
  // Few rows, and enough to be folded together.
  for (const std::string type : {"f32[3,n]", "f32[37,n]"}) {
    CAPTURE(type);
    CHECK(ranged_disagreement(reductions(type, "[1]", {"mean", "prod", "reduce_max", "var"}),
                              {{"n", {0, 512}}}, each_n(lengths)) == "");
  }
}

TEST_CASE("a row may have any number of blocks") {
  CHECK(ranged_disagreement(reductions("f32[2,n]", "[1]", {"sum", "reduce_min", "var"}),
                            {{"n", {0, 5000}}},
                            each_n({0, 1, 128, 129, 1023, 1024, 1025, 2048, 2100, 5000})) == "");
  CHECK(ranged_disagreement(reductions("f64[2,n]", "[1]", {"std"}), {{"n", {1000, 1024}}},
                            each_n({1000, 1023, 1024})) == "");
}

TEST_CASE("a split reduction merges the blocks that there are") {
  CHECK(ranged_disagreement(reductions("f32[n]", "[0]", {"sum", "var"}), {{"n", {0, 70'000}}},
                            each_n({0, 1, 1024, 1025, 16'384, 32'769, 33'792, 70'000})) == "");
  CHECK(ranged_disagreement(reductions("f32[n,20]", "[0]", {"mean", "var"}), {{"n", {0, 3000}}},
                            each_n({0, 5, 1024, 1025, 3000})) == "");
}

TEST_CASE("blocks of blocks merge with their real counts") {
  CHECK(ranged_disagreement(reductions("f32[n,2]", "[0]", {"var"}), {{"n", {1, 1'100'000}}},
                            each_n({1, 2000, 1'048'577})) == "");
}

TEST_CASE("any number of rows is reduced") {
  for (const std::string type : {"f32[n,3]", "f16[n,20]", "f32[n,128]", "i8[n,131]"}) {
    CAPTURE(type);
    CHECK(ranged_disagreement(reductions(type, "[1]", {"sum", "reduce_max"}), {{"n", {0, 20'000}}},
                              each_n({0, 1, 7, 8, 15, 16, 17, 527, 528, 1100})) == "");
  }
}

TEST_CASE("columns have a ranged length and a ranged number") {
  const std::string graph = reductions("f32[m,n]", "[0]", {"mean", "reduce_min", "var"});
  std::vector<DimValues> sizes = each_n({0, 1, 15, 16, 17, 513, 1100}, {{"m", 9}});
  for (const int64_t m : {0, 1, 8, 32, 33, 128, 129, 300}) sizes.push_back({{"m", m}, {"n", 21}});
  sizes.push_back({{"m", 257}, {"n", 256}});
  CHECK(ranged_disagreement(graph, {{"m", {0, 300}}, {"n", {0, 1100}}}, sizes) == "");
}

TEST_CASE("narrow and odd columns have a ranged length") {
  CHECK(ranged_disagreement(reductions("f32[b,n,3]", "[1]", {"sum", "var"}),
                            {{"b", {1, 4}}, {"n", {0, 1000}}},
                            each_n({0, 1, 31, 32, 33, 257, 1000}, {{"b", 2}})) == "");
  const std::string odd = reductions("f32[n,m]", "[0]", {"sum", "var"});
  CHECK(ranged_disagreement(odd, {{"m", {33, 2500}}, {"n", {0, 700}}},
                            {{{"m", 33}, {"n", 0}},
                             {{"m", 101}, {"n", 648}},
                             {{"m", 101}, {"n", 649}},
                             {{"m", 256}, {"n", 256}},
                             {{"m", 2301}, {"n", 29}}}) == "");
}

TEST_CASE("several ranged axes are reduced at once") {
  for (const std::string axes : {"[1]", "[0, 2]", "[1, 2]"}) {
    CAPTURE(axes);
    CHECK(ranged_disagreement(reductions("f32[a,b,c]", axes, {"mean"}),
                              {{"a", {0, 9}}, {"b", {0, 40}}, {"c", {0, 50}}},
                              {{{"a", 1}, {"b", 1}, {"c", 1}},
                               {{"a", 0}, {"b", 3}, {"c", 2}},
                               {{"a", 2}, {"b", 0}, {"c", 2}},
                               {{"a", 2}, {"b", 3}, {"c", 0}},
                               {{"a", 9}, {"b", 37}, {"c", 33}}}) == "");
  }
}

TEST_CASE("a masked softmax passes over rows of a ranged length") {
  const std::string graph =
      graph_text("x f32[b,2,n,n] bias f32[b,1,1,n]",
                 {node("s", "add", "'x', 'bias'"), node("y", "softmax", "'s'")});
  std::vector<DimValues> sizes = each_n({1, 7, 16, 17, 32, 33, 129}, {{"b", 1}});
  sizes.push_back({{"b", 3}, {"n", 37}});
  CHECK(ranged_disagreement(graph, {{"b", {1, 32}}, {"n", {1, 512}}}, sizes) == "");
  CHECK(ranged_disagreement(
            graph_text("x f16[2,n,5]", {node("y", "log_softmax", "'x'", "'axis': 1")}),
            {{"n", {0, 200}}}, each_n({0, 1, 8, 9, 70, 200})) == "");
}

TEST_CASE("norms speculate at any sizes") {
  const auto norm = [](const std::string& type) {
    return graph_text("x " + type, {node("y", "layer_norm", "'x', 1, 0")});
  };
  CHECK(ranged_disagreement(norm("f16[n,96]"), {{"n", {0, 16'384}}},
                            each_n({0, 1, 37, 527, 528, 700})) == "");
  CHECK(ranged_disagreement(norm("f32[5,n]"), {{"n", {0, 2100}}},
                            each_n({0, 1, 16, 17, 128, 129, 1024, 1025, 2100})) == "");
}

TEST_CASE("windows slide over ranged sizes") {
  const std::string graph = graph_text(
      "x f32[b,h,w]", {node("y", "reduce_window", "'x'",
                            "'combine': 'add', 'window': [1, 3, 3], 'strides': [1, 2, 2], "
                            "'padding': [[0, 0], [1, 1], [1, 1]]")});
  CHECK(ranged_disagreement(graph, {{"b", {1, 8}}, {"h", {1, 200}}, {"w", {1, 200}}},
                            {{{"b", 1}, {"h", 1}, {"w", 1}},
                             {{"b", 2}, {"h", 7}, {"w", 34}},
                             {{"b", 3}, {"h", 120}, {"w", 99}}}) == "");
  const std::string pooled = graph_text(
      "x f32[n,40,64]", {node("y", "reduce_window", "'x'",
                              "'combine': 'max', 'window': [1, 2, 2], 'strides': [1, 2, 2]")});
  CHECK(ranged_disagreement(pooled, {{"n", {0, 64}}}, each_n({0, 1, 25, 26})) == "");
}

TEST_CASE("a reduction's bounds may need 64-bit indices") {
  for (const std::string axes : {"[0]", "[1]"}) {
    CAPTURE(axes);
    CHECK(ranged_disagreement(
              reductions("f32[m,n]", axes, {"var"}), {{"m", {0, 100'000}}, {"n", {0, 100'000}}},
              {{{"m", 3}, {"n", 0}}, {{"m", 2}, {"n", 1100}}, {{"m", 1100}, {"n", 5}}}) == "");
  }
}

}  // namespace
}  // namespace detc::test
