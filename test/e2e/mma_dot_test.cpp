#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "frontend/ir/builder.h"
#include "support/text.h"

// The GPU's dots on tensor cores, against the interpreter and the CPU.
namespace detc::test {
namespace {

constexpr Profile kBoth[] = {Profile::Sm80, Profile::Sm90};

struct Sizes {
  int64_t m, k, n;
  int64_t batch = 1;
};

enum class Layout : uint8_t { Plain, Transposed, Weight };

/// The sums stay in `f32`, where every bit shows.
Graph product(Profile profile, DType dtype, const Sizes& sizes, Layout left = Layout::Plain,
              Layout right = Layout::Plain) {
  Builder builder({profile});
  const auto operand = [&](const char* name, int64_t rows, int64_t columns, Layout layout) {
    const TensorType type{dtype, {sizes.batch, rows, columns}};
    if (layout == Layout::Weight) return builder.constant(seeded_tensor(type, 3, Values::Ordinary));
    if (layout == Layout::Plain) return builder.input({name, type});
    return transpose(builder.input({name, {dtype, {sizes.batch, columns, rows}}}), {0, 2, 1});
  };
  const Value a = operand("a", sizes.m, sizes.k, left);
  const Value b = operand("b", sizes.k, sizes.n, right);
  builder.output("y", dot(a, b, profile));
  return std::move(builder).finish();
}

/// Special values would make nearly every sum a NaN.
std::string on_ordinary_values(const Graph& graph) {
  return disagreement(graph, seeded_inputs(graph, 1, Values::Ordinary),
                      {.targets = {"sm_80", "host"}});
}

std::string describe(Profile profile, const Sizes& sizes) {
  return cat(profile, ' ', sizes.batch, 'x', sizes.m, 'x', sizes.k, 'x', sizes.n);
}

TEST_CASE("tensor cores give the profile's bits on any shape") {
  for (const Profile profile : kBoth) {
    for (const Sizes& sizes : std::initializer_list<Sizes>{{1, 1, 1},
                                                           {5, 3, 2},
                                                           {33, 17, 47},
                                                           {50, 300, 1},
                                                           {1, 704, 136},
                                                           {3, 5000, 17},
                                                           {37, 601, 50},
                                                           {17, 72, 24, 5},
                                                           {2, 66'000, 3}}) {
      CAPTURE(describe(profile, sizes));
      const DType dtype =
          (sizes.n % 2 == 0) == (profile == Profile::Sm80) ? DType::F16 : DType::BF16;
      CHECK(on_ordinary_values(product(profile, dtype, sizes)) == "");
    }
  }
}

TEST_CASE("tensor cores read transposed operands and packed weights") {
  int turn = 0;
  for (const Sizes& sizes : {Sizes{40, 328, 56, 2}, Sizes{21, 271, 43}}) {
    for (const auto& [left, right] : {std::pair(Layout::Plain, Layout::Transposed),
                                      {Layout::Transposed, Layout::Plain},
                                      {Layout::Transposed, Layout::Weight},
                                      {Layout::Plain, Layout::Weight},
                                      {Layout::Weight, Layout::Transposed}}) {
      const Profile profile = kBoth[turn++ % 2];
      CAPTURE(cat(describe(profile, sizes), " turn ", turn));
      CHECK(on_ordinary_values(product(profile, DType::BF16, sizes, left, right)) == "");
    }
  }
}

TEST_CASE("tensor cores give the profile's bits on special values") {
  for (const Profile profile : kBoth) {
    for (const DType dtype : {DType::F16, DType::BF16}) {
      for (const Sizes& sizes : {Sizes{35, 3, 33}, Sizes{40, 24, 40}}) {
        CAPTURE(cat(describe(profile, sizes), ' ', dtype));
        const Graph graph = product(profile, dtype, sizes);
        CHECK(disagreement(graph, seeded_inputs(graph, 2), {.targets = {"sm_80", "host"}}) == "");
      }
    }
  }
}

TEST_CASE("a copy that hangs over the end of a slice reads nothing past it") {
  const Graph graph = make_graph("a f16[9,32] b f16[32,16]",
                                 {node("p", "slice", "'a'", "'start': [0, 0], 'stop': [9, 27]"),
                                  node("q", "slice", "'b'", "'start': [0, 0], 'stop': [27, 11]"),
                                  node("y", "matmul", "'p', 'q'", "'dtype': 'f32'")},
                                 "'y'", {Profile::Sm90});
  CHECK(on_ordinary_values(graph) == "");
}

TEST_CASE("tensor cores read gathered and computed operands") {
  for (const char* left : {"'rows'", "'squares'"}) {
    CAPTURE(left);
    const Graph graph = make_graph("table bf16[8,264] ids i32[19] b bf16[264,24]",
                                   {node("rows", "take", "'table', 'ids'", "'axis': 0"),
                                    node("squares", "mul", "'table', 'table'"),
                                    node("y", "matmul", cat(left, ", 'b'"), "'dtype': 'f32'")},
                                   "'y'", {Profile::Sm80});
    CHECK(on_ordinary_values(graph) == "");
  }
}

TEST_CASE("convolutions on tensor cores are dots over windows") {
  struct Case {
    const char *inputs, *perm, *attributes;
  };
  constexpr const char *kFirst = "[0, 1, 2, 3]", *kLast = "[0, 3, 1, 2]";
  for (const Profile profile : kBoth) {
    for (const auto& [inputs, perm, attributes] : {
             Case{"x f16[2,9,7,32] w f16[20,32,3,3]", kLast, "'padding': [[1, 1], [1, 1]]"},
             Case{"x bf16[1,6,5,16] w bf16[6,8,2,3]", kLast,
                  "'groups': 2, 'input_dilation': [2, 1], 'padding': [[2, 0], [1, 2]]"},
             Case{"x bf16[1,3,21,21] w bf16[8,3,7,7]", kFirst,
                  "'strides': [2, 2], 'padding': [[3, 3], [3, 3]]"},
             Case{"x f16[2,6,10,10] w f16[6,1,3,3]", kFirst, "'groups': 6, 'dilation': [2, 1]"},
         }) {
      CAPTURE(cat(profile, ' ', inputs));
      CHECK(on_ordinary_values(make_graph(inputs,
                                          {node("image", "transpose", "'x'", cat("'perm': ", perm)),
                                           node("y", "conv", "'image', 'w'", attributes)},
                                          "'y'", {profile})) == "");
    }
  }
}

TEST_CASE("a transformer layer on tensor cores gives the profile's bits") {
  const auto heads = [](const std::string& name) {
    return node(name + "h", "reshape", cat('\'', name, '\''), "'shape': [37, 3, 24]");
  };
  const std::vector<std::string> layer = {
      node("q", "matmul", "'x', 'wq'"),
      node("k", "matmul", "'x', 'wk'"),
      node("v", "matmul", "'x', 'wv'"),
      heads("q"),
      heads("k"),
      heads("v"),
      node("scores", "dot", "'qh', 'kh'",
           "'lhs_batch': [1], 'rhs_batch': [1], 'lhs_contracting': [2], 'rhs_contracting': [2]"),
      node("scaled", "mul", "'scores', 0.002"),
      node("p", "softmax", "'scaled'", "'axis': 2"),
      node("mixed", "dot", "'p', 'vh'",
           "'lhs_batch': [0], 'rhs_batch': [1], 'lhs_contracting': [2], 'rhs_contracting': [0]"),
      node("attended", "dot", "'mixed', 'wo'",
           "'lhs_contracting': [0, 2], 'rhs_contracting': [0, 1]"),
      node("sum", "add", "'attended', 'x'"),
      node("normed", "layer_norm", "'sum', 'gain', 'bias'"),
      node("up", "matmul", "'normed', 'w1'"),
      node("active", "gelu", "'up'"),
      node("down", "matmul", "'active', 'w2'"),
      node("y", "add", "'down', 'normed'")};
  for (const Precision& precision :
       {Precision{Profile::Sm80, DType::F16}, Precision{Profile::Sm90, DType::BF16}}) {
    CAPTURE(cat(precision.profile));
    CHECK(on_ordinary_values(
              make_graph("x f32[37,72] wq f32[72,72] wk f32[72,72] wv f32[72,72] wo f32[3,24,72] "
                         "gain f32[72] bias f32[72] w1 f32[72,288] w2 f32[288,72]",
                         layer, "'y'", precision)) == "");
  }
}

}  // namespace
}  // namespace detc::test
