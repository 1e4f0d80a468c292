#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "support/text.h"

namespace detc::test {
namespace {

const Precision kSm80{Profile::Sm80}, kSm90{Profile::Sm90};

/// Sizes of the dimensions `names`, a row for each run.
std::vector<DimValues> runs(const std::vector<std::string>& names, const std::vector<Dims>& rows) {
  std::vector<DimValues> all(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j < names.size(); ++j) all[i][names[j]] = rows[i][j];
  }
  return all;
}

/// Of the inputs q, k, v and perhaps m.
std::string attention(const std::string& inputs, const std::string& attributes = "") {
  const bool masked = inputs.find(" m ") != std::string::npos;
  return graph_text(inputs, {node("y", "attention", masked ? "'q', 'k', 'v', 'm'" : "'q', 'k', 'v'",
                                  attributes)});
}

TEST_CASE("an attention takes any number of batches, queries and keys") {
  const auto sizes = runs({"b", "t", "s"}, {{0, 3, 5},
                                            {1, 0, 5},
                                            {1, 1, 0},
                                            {1, 40, 0},
                                            {1, 1, 1},
                                            {2, 4, 64},
                                            {1, 5, 65},
                                            {1, 8, 200},
                                            {1, 9, 15},
                                            {3, 16, 16},
                                            {1, 17, 17},
                                            {1, 33, 128},
                                            {1, 49, 79},
                                            {1, 300, 70}});
  const DimRanges ranges = {{"b", {0, 4}}, {"t", {0, 300}}, {"s", {0, 300}}};
  const std::string operands = "q f32[b,2,t,20] k f32[b,2,s,20] v f32[b,2,s,12]";
  CHECK(ranged_disagreement(attention(operands, "'causal': true"), ranges, sizes) == "");
  CHECK(ranged_disagreement(attention(operands + " m bool[b,1,t,s]"), ranges, sizes) == "");
}

TEST_CASE("a GPU's tiles grow once they fill the device") {
  CHECK(ranged_disagreement(attention("q f32[b,4,t,4] k f32[b,4,5,4] v f32[b,4,5,4]"),
                            {{"b", {1, 70}}, {"t", {9, 100}}},
                            runs({"b", "t"}, {{1, 9}, {65, 33}, {66, 33}})) == "");
}

TEST_CASE("one bundle does a prefill and the steps after it") {
  const auto decoder = [](const std::string& dtype) {
    const auto heads = [](const std::string& name) {
      return node(name, "transpose", cat('\'', name, "_new'"), "'perm': [0, 2, 1, 3]");
    };
    return graph_text(
        cat("q_new ", dtype, "[b,seq,4,16] k_new ", dtype, "[b,seq,2,16] v_new ", dtype,
            "[b,seq,2,16] k_past ", dtype, "[b,2,past,16] v_past ", dtype,
            "[b,2,past,16] real bool[b,1,1,past+seq]"),
        {heads("q"), heads("k"), heads("v"), node("k_all", "concat", "'k_past', 'k'", "'axis': 2"),
         node("v_all", "concat", "'v_past', 'v'", "'axis': 2"),
         node("keys", "iota", "", "'dtype': 'i64', 'shape': ['past+seq']"),
         node("rows", "iota", "", "'dtype': 'i64', 'shape': ['seq', 1]"),
         node("start", "size", "", "'value': 'past'"), node("at", "add", "'rows', 'start'"),
         node("seen", "le", "'keys', 'at'"), node("m", "and", "'seen', 'real'"),
         node("a", "attention", "'q', 'k_all', 'v_all', 'm'"),
         node("y", "transpose", "'a'", "'perm': [0, 2, 1, 3]")});
  };
  const DimRanges ranges = {{"b", {1, 2}}, {"seq", {1, 100}}, {"past", {0, 600}}};
  const auto sizes = runs({"b", "seq", "past"}, {{1, 1, 0},
                                                 {2, 37, 0},
                                                 {2, 1, 37},
                                                 {1, 4, 60},
                                                 {1, 5, 60},
                                                 {1, 16, 9},
                                                 {1, 17, 130},
                                                 {1, 1, 600}});
  CHECK(ranged_disagreement(decoder("f32"), ranges, sizes) == "");
  CHECK(ranged_disagreement(decoder("bf16"), ranges, sizes, {}, kSm90) == "");
}

TEST_CASE("split keys merge the blocks that there are") {
  CHECK(ranged_disagreement(
            attention("q f32[b,2,1,64] k f32[b,1,s,64] v f32[b,1,s,64] m bool[s]"),
            {{"b", {1, 600}}, {"s", {0, 2200}}},
            runs({"b", "s"}, {{1, 0}, {1, 1}, {2, 129}, {1, 2047}, {1, 2200}, {528, 2}})) == "");
}

TEST_CASE("heads may be ranged, on their own or with the key heads") {
  const auto sizes = runs({"h", "t"}, {{0, 3}, {1, 1}, {3, 1}, {2, 4}, {5, 9}});
  for (const std::string heads : {"h", "1"}) {
    CAPTURE(heads);
    CHECK(ranged_disagreement(attention(cat("q f32[2,2*h,t,8] k f32[2,", heads, ",70,8] v f32[2,",
                                            heads, ",70,8] m bool[2*h,1,70]"),
                                        "'causal': true"),
                              {{"h", {0, 5}}, {"t", {1, 9}}}, sizes) == "");
  }
  CHECK(ranged_disagreement(attention("q f32[2,h,3,8] k f32[2,g,9,8] v f32[2,g,9,8]"),
                            {{"h", {1, 12}}, {"g", {1, 4}}},
                            runs({"h", "g"}, {{1, 1}, {4, 4}, {6, 3}, {12, 2}})) == "");
}

TEST_CASE("head sizes may be ranged") {
  const auto graph = [](const std::string& dtype) {
    return attention(
        cat("q ", dtype, "[1,2,t,d] k ", dtype, "[1,1,140,d] v ", dtype, "[1,1,140,e]"),
        "'scale': 0.2, 'causal': true");
  };
  const DimRanges ranges = {{"t", {1, 20}}, {"d", {0, 100}}, {"e", {0, 150}}};
  const auto sizes = runs({"t", "d", "e"}, {{1, 0, 3},
                                            {20, 0, 3},
                                            {1, 3, 0},
                                            {1, 1, 1},
                                            {2, 16, 128},
                                            {1, 100, 150},
                                            {20, 17, 13},
                                            {17, 64, 64},
                                            {18, 65, 150}});
  CHECK(ranged_disagreement(graph("f32"), ranges, sizes) == "");
  CHECK(ranged_disagreement(graph("f16"), ranges, sizes, {}, kSm80) == "");
}

TEST_CASE("heads of a ranged size are split and joined by views") {
  const std::string graph =
      graph_text("x f32[1,t,3,d]", {node("q", "transpose", "'x'", "'perm': [0, 2, 1, 3]"),
                                    node("a", "attention", "'q', 'q', 'q'", "'scale': 0.3"),
                                    node("y", "transpose", "'a'", "'perm': [0, 2, 1, 3]")});
  CHECK(ranged_disagreement(graph, {{"t", {1, 16}}, {"d", {1, 16}}},
                            runs({"t", "d"}, {{1, 1}, {3, 15}, {9, 3}, {16, 16}})) == "");
}

TEST_CASE("an attention's bounds may need 64-bit indices") {
  CHECK(
      ranged_disagreement(attention("q f32[b,4,t,8] k f32[b,2,s,8] v f32[b,2,s,8] m bool[b,1,t,s]"),
                          {{"b", {1, 16}}, {"t", {1, 65'536}}, {"s", {1, 65'536}}},
                          runs({"b", "t", "s"}, {{1, 1, 70}, {2, 9, 70}})) == "");
}

}  // namespace
}  // namespace detc::test
