#include <doctest/doctest.h>

#include "e2e/ranges/thresholds.h"
#include "frontend/ir/builder.h"
#include "support/text.h"

namespace detc::test {
namespace {

/// The CPU's own dots have their own tests, but not its replay of tensor cores.
CompileOptions targets_for(Profile profile) {
  CompileOptions options{.targets = {"sm_80"}};
  if (profile != Profile::Portable) options.targets.emplace_back("host");
  return options;
}

/// Sums of halves stay in `f32`, where every bit shows.
std::string product(std::string_view inputs, bool turn_left = false, bool turn_right = false) {
  return graph_text(inputs, {node("y", "dot", "'p', 'q'",
                                  cat("'lhs_batch': [0], 'rhs_batch': [0], 'dtype': 'f32', ",
                                      "'lhs_contracting': [", turn_left ? 1 : 2,
                                      "], 'rhs_contracting': [", turn_right ? 2 : 1, ']'))});
}

/// `m` rows times a weight that is packed.
struct Linear {
  DType dtype;
  int64_t most_rows, depth, columns;
  Profile profile = Profile::Portable;

  Graph with(const Size& rows) const {
    Builder builder({profile}, rows.dims());
    const ValueType type(dtype, {1, rows, depth});
    const Value x = builder.input({.name = "x", .type = type.high(), .sizes = type.formulas()});
    const Tensor weight = seeded_tensor({dtype, {1, depth, columns}}, 3, Values::Ordinary);
    builder.output("y", dot(x, builder.constant(weight), profile));
    return std::move(builder).finish();
  }
  Graph ranged() const { return with(Size::dim("m", {0, most_rows})); }

  /// On both sides of each threshold, and at these sizes.
  std::string disagreement(const Thresholds& thresholds, const std::vector<Dims>& more = {}) const {
    return ranged_disagreement(
        ranged(), [&](const DimValues& sizes) { return with(sizes.at("m")); },
        thresholds.along("m", 0, most_rows) + sizes_of({"m"}, more), targets_for(profile));
  }
};

std::string on_all_kernels(const std::string& graph, const DimRanges& ranges,
                           const Thresholds& thresholds, const std::vector<DimValues>& sizes,
                           Profile profile = Profile::Portable) {
  if (thresholds.untried(sizes) > 0) return "a kernel runs at none of the sizes";
  return ranged_disagreement(graph, ranges, sizes, targets_for(profile), {profile});
}

TEST_CASE("a GPU's dot changes its tiles with its rows") {
  for (const Linear& linear :
       {Linear{DType::F32, 6000, 24, 250}, Linear{DType::BF16, 20'000, 72, 136, Profile::Sm90}}) {
    CAPTURE(cat(linear.profile));
    const Thresholds thresholds(linear.ranged());
    CHECK(thresholds.launches().size() > 1);
    CHECK(thresholds.launches().size() <= 3);
    CHECK(thresholds.kinds_at({{"m", 0}}) == "");
    CHECK(linear.disagreement(thresholds) == "");
  }
}

TEST_CASE("a GPU's dot is thin for up to 4 rows, if its weights are large") {
  for (const DType dtype : {DType::F32, DType::F64}) {
    CAPTURE(cat(dtype));
    const Linear linear{dtype, 40, 600, 112};
    const Thresholds thresholds(linear.ranged());
    CHECK(thresholds.kinds_at({{"m", 0}}) == "");
    CHECK(thresholds.kinds_at({{"m", 4}}).ends_with("thin_dot"));
    CHECK(thresholds.kinds_at({{"m", 5}}).starts_with("dot"));
    CHECK(linear.disagreement(thresholds, {{2}, {3}}) == "");
  }
  CHECK(Thresholds(Linear{DType::F32, 40, 64, 64}.ranged()).kinds_at({{"m", 1}}) == "dot");
}

TEST_CASE("a GPU's thin dot takes ranges on all four axes") {
  const auto sizes = sizes_of({"b", "m", "k", "n"}, {{1, 1, 0, 8},
                                                     {1, 0, 5, 8},
                                                     {0, 1, 5, 8},
                                                     {1, 1, 1, 1},
                                                     {2, 2, 33, 7},
                                                     {1, 3, 256, 17},
                                                     {2, 4, 257, 9},
                                                     {1, 1, 4200, 3}});
  const DimRanges ranges{{"b", {0, 2}}, {"m", {0, 4}}, {"k", {0, 9000}}, {"n", {1, 20}}};
  for (const auto& [inputs, turned, kind] :
       {std::tuple("p f32[b,m,k] q f32[b,k,n]", false, "thin_dot"),
        {"p f32[b,m,k] q f32[b,k,4*n]", false, "staged_thin_dot"},
        {"p f16[b,m,8*((k+7)/8)] q f16[b,n,8*((k+7)/8)]", true, "staged_thin_dot"}}) {
    CAPTURE(std::string(inputs));
    const std::string graph = product(inputs, false, turned);
    CHECK(Thresholds(graph, ranges).kinds_at(sizes[4]) == std::string(kind));
    CHECK(ranged_disagreement(graph, ranges, sizes, targets_for(Profile::Portable)) == "");
  }
}

TEST_CASE("a GPU's dot takes ranges on all four axes, in any layout") {
  const DimRanges ranges{{"b", {0, 3}}, {"m", {0, 100}}, {"k", {0, 600}}, {"n", {0, 100}}};
  const auto sizes = sizes_of({"b", "m", "k", "n"}, {{1, 8, 0, 8},
                                                     {2, 7, 0, 5},
                                                     {0, 8, 8, 8},
                                                     {1, 0, 3, 3},
                                                     {1, 3, 3, 0},
                                                     {1, 1, 1, 1},
                                                     {3, 17, 37, 33},
                                                     {2, 40, 64, 24},
                                                     {1, 8, 256, 16},
                                                     {1, 5, 257, 9},
                                                     {1, 24, 520, 8},
                                                     {1, 99, 15, 70}});
  CHECK(ranged_disagreement(product("p f32[b,m,k] q f32[b,k,n]"), ranges, sizes,
                            targets_for(Profile::Portable)) == "");
  CHECK(ranged_disagreement(product("p f32[b,k,m] q f32[b,n,k]", true, true), ranges, sizes,
                            targets_for(Profile::Portable)) == "");
  CHECK(ranged_disagreement(product("p f16[b,m,k] q f16[b,k,n]"), ranges, sizes,
                            targets_for(Profile::Sm80), {Profile::Sm80}) == "");
  CHECK(ranged_disagreement(product("p bf16[b,k,m] q bf16[b,n,k]", true, true), ranges, sizes,
                            targets_for(Profile::Sm90), {Profile::Sm90}) == "");
}

TEST_CASE("a GPU's dot gives each run of a long ranged depth its own blocks") {
  const DimRanges ranges{{"k", {0, 12'000}}};
  for (const auto& [inputs, profile] : {std::pair("p f32[1,k,12] q f32[1,k,20]", Profile::Portable),
                                        {"p bf16[1,k,8] q bf16[1,k,24]", Profile::Sm90}}) {
    CAPTURE(std::string(inputs));
    const std::string graph = product(inputs, true);
    const Thresholds thresholds(graph, ranges, {profile});
    CHECK(thresholds.launches_at({{"k", 12'000}}).size() == 2);
    CHECK(on_all_kernels(graph, ranges, thresholds,
                         thresholds.along("k", 0, 12'000) + sizes_of({"k"}, {{4353}, {12'000}}),
                         profile) == "");
  }
}

TEST_CASE("a GPU's dot keeps a workspace only for the sizes that split its depth") {
  const std::string graph =
      graph_text("p f32[m,4096] q f32[4096,8]", {node("y", "matmul", "'p', 'q'")});
  const CompiledGraph compiled(graph_of(graph, {.ranges = {{"m", {1, 1'000'000}}}}),
                               {.targets = {"sm_80"}});
  CHECK(compiled.plan().arena_bytes > 0);
  CHECK(compiled.plan().arena_bytes < 16 * 1'000'000 * 8 * 4 / 10);
}

TEST_CASE("a GPU's dot has kernels of its own for the sizes that align its rows") {
  const std::string graph = product("p f32[6,s,s] q f32[6,s,32]");
  const DimRanges ranges{{"s", {1, 300}}};
  const Thresholds thresholds(graph, ranges);
  CHECK(thresholds.launches_at({{"s", 36}}).at(0).kernel !=
        thresholds.launches_at({{"s", 37}}).at(0).kernel);
  CHECK(on_all_kernels(graph, ranges, thresholds, thresholds.along("s", 1, 300)) == "");
}

TEST_CASE("a GPU's convolution takes a ranged batch, height and width") {
  const DimRanges ranges{{"b", {0, 4}}, {"h", {1, 64}}, {"w", {1, 64}}};
  const auto sizes =
      sizes_of({"b", "h", "w"}, {{0, 5, 5}, {1, 1, 1}, {2, 9, 7}, {1, 8, 16}, {3, 21, 18}});
  struct Case {
    const char *inputs, *perm, *attributes;
    Profile profile = Profile::Portable;
  };
  constexpr const char *kFirst = "[0, 1, 2, 3]", *kLast = "[0, 3, 1, 2]";
  for (const auto& [inputs, perm, attributes, profile] : {
           Case{"x f32[b,3,h,w] k f32[20,3,3,3]", kFirst,
                "'strides': [2, 1], 'padding': [[1, 1], [1, 1]]"},
           Case{"x f32[b,h,w,16] k f32[8,8,3,3]", kLast,
                "'groups': 2, 'padding': [[1, 1], [2, 0]]"},
           Case{"x f32[b,12,h,w] k f32[10,12,1,1]", kFirst, ""},
           Case{"x f16[b,h,w,8] k f16[24,8,3,3]", kLast, "'padding': [[1, 1], [1, 1]]",
                Profile::Sm80},
       }) {
    CAPTURE(std::string(inputs));
    const std::string graph =
        graph_text(inputs, {node("image", "transpose", "'x'", cat("'perm': ", perm)),
                            node("y", "conv", "'image', 'k'", attributes)});
    CHECK(ranged_disagreement(graph, ranges, sizes, targets_for(profile), {profile}) == "");
  }
}

TEST_CASE("a convolution on tensor cores reads no operand where it has no channels") {
  const std::string text =
      graph_text("x f32[4,c,n] w f32[1,c,3]",
                 {node("y", "conv", "'x', 'w'", "'strides': [2], 'padding': [[2, 0]]")});
  CHECK_EQ(ranged_disagreement(text, {{"c", {0, 4}}, {"n", {1, 5}}},
                               {{{"c", 0}, {"n", 5}}, {{"c", 3}, {"n", 4}}}, {.targets = {"sm_80"}},
                               {Profile::Sm80, DType::BF16}),
           "");
}

}  // namespace
}  // namespace detc::test
