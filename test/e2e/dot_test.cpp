#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "frontend/ir/builder.h"
#include "frontend/ops/quantized/blocks.h"
#include "support/text.h"

namespace detc::test {
namespace {

struct Sizes {
  int64_t m, k, n;
};

Graph matmul(const std::string& dtype, const Sizes& sizes) {
  return make_graph(
      cat("a ", dtype, '[', sizes.m, ',', sizes.k, "] b ", dtype, '[', sizes.k, ',', sizes.n, ']'),
      {node("y", "matmul", "'a', 'b'")});
}

/// Special values would make nearly every sum a NaN.
std::string on_ordinary_values(const Graph& graph) {
  return disagreement(graph, seeded_inputs(graph, 1, Values::Ordinary));
}

TEST_CASE("dots of any shape follow the chain") {
  for (const Sizes& sizes : std::initializer_list<Sizes>{{1, 1, 1},
                                                         {1, 700, 130},
                                                         {3, 5000, 17},
                                                         {50, 300, 1},
                                                         {5, 3, 2},
                                                         {33, 17, 47},
                                                         {64, 256, 64},
                                                         {37, 600, 50},
                                                         {20, 2500, 36},
                                                         {300, 1024, 40},
                                                         {770, 270, 710},
                                                         {2, 66'000, 3}}) {
    CAPTURE(cat(sizes.m, 'x', sizes.k, 'x', sizes.n));
    CHECK(on_ordinary_values(matmul("f32", sizes)) == "");
  }
}

TEST_CASE("each way of dealing out a GPU's tiles and runs follows the chain") {
  struct Case {
    Sizes sizes;
    size_t launches;
    int64_t blocks;
    int threads;
  };
  for (const auto& [sizes, launches, blocks, threads] : {
           Case{{1408, 272, 1536}, 1, 132, 128},  // 128 x 128, with totals in shared memory.
           Case{{1407, 258, 1535}, 1, 528, 64},   // 64 x 64, likewise.
           Case{{128, 1500, 384}, 1, 96, 192},    // A team per run.
           Case{{62, 8100, 63}, 2, 128, 64},      // A block per run.
       }) {
    CAPTURE(cat(sizes.m, 'x', sizes.k, 'x', sizes.n));
    const Graph graph = matmul("f32", sizes);
    const Plan plan = CompiledGraph(graph, {.targets = {"sm_80"}}).plan();
    CHECK(plan.launches.size() == launches);
    CHECK(plan.launches[0].tasks == blocks);
    CHECK(plan.launches[0].threads == threads);
    CHECK(on_ordinary_values(graph) == "");
  }
}

TEST_CASE("dots work on every kind of dtype, and on special values") {
  for (const std::string dtype : {"i8", "u16", "i32", "i64", "f16", "bf16", "f32", "f64"}) {
    CAPTURE(dtype);
    CHECK(disagreement(matmul(dtype, {35, 3, 33})) == "");
    CHECK(on_ordinary_values(matmul(dtype, {9, 300, 20})) == "");
    CHECK(on_ordinary_values(matmul(dtype, {2, 300, 20})) == "");
  }
}

TEST_CASE("either operand may be transposed") {
  for (const auto& [inputs, left, right] : {std::tuple("a f32[2,45,270] b f32[2,70,270]", 2, 2),
                                            std::tuple("a f32[2,270,44] b f32[2,270,70]", 1, 1),
                                            std::tuple("a f32[2,270,3] b f32[2,70,270]", 1, 2)}) {
    CAPTURE(inputs);
    CHECK(on_ordinary_values(make_graph(
              inputs, {node("y", "dot", "'a', 'b'",
                            cat("'lhs_batch': [0], 'rhs_batch': [0], 'lhs_contracting': [", left,
                                "], 'rhs_contracting': [", right, ']'))})) == "");
  }
}

TEST_CASE("packed weights and epilogues keep every bit") {
  for (const DType dtype : {DType::F32, DType::BF16}) {
    for (const Sizes& sizes :
         {Sizes{1, 300, 100}, Sizes{40, 300, 100}, Sizes{40, 64, 5}, Sizes{40, 70, 1}}) {
      CAPTURE(cat(sizes.m, 'x', sizes.k, 'x', sizes.n));
      Builder builder;
      const Value x = builder.input({"x", {DType::F32, {1, sizes.m, sizes.k}}});
      const Value residual = builder.input({"r", {DType::F32, {1, sizes.m, sizes.n}}});
      const Value w =
          builder.constant(seeded_tensor({dtype, {1, sizes.n, sizes.k}}, 3, Values::Ordinary));
      const Value product = dot(x, transpose(convert(w, DType::F32), {0, 2, 1}));
      builder.output("y", elementwise(Op::Sin, {elementwise(Op::Add, {product, residual})}));
      const Graph graph = std::move(builder).finish();
      CHECK(CompiledGraph(graph).plan().launches.size() == 1);
      CHECK(on_ordinary_values(graph) == "");
    }
  }
}

TEST_CASE("a dot that underflows gives +0") {
  for (const Sizes& sizes : {Sizes{2, 8, 2}, Sizes{9, 8, 2}, Sizes{9, 512, 2}}) {
    const auto filled = [](Dims shape, double value) {
      const TensorType type{DType::F32, std::move(shape)};
      return tensor_of(type, std::vector<double>(type.elements(), value));
    };
    CHECK(disagreement(matmul("f32", sizes), {filled({sizes.m, sizes.k}, -1e-30),
                                              filled({sizes.k, sizes.n}, 1e-30)}) == "");
  }
}

TEST_CASE("a quantised weight is decoded alike for few rows and for many") {
  constexpr int64_t kDepth = 300, kColumns = 75;
  for (const auto& [rows, bits] : {std::pair(1, 5), std::pair(3, 8), std::pair(11, 4)}) {
    Builder builder;
    const auto stored = [&](DType dtype, int64_t length) {
      const Values values = is_float(dtype) ? Values::Ordinary : Values::Special;
      return builder.constant(seeded_tensor({dtype, {1, kColumns, length}}, 1, values));
    };
    const Value bytes = stored(DType::U8, kDepth);
    const Blocks weights{
        elementwise(Op::And, {bytes, builder.splat(bytes.type(), (1 << bits) - 1)}),
        stored(DType::F16, ceil_div(kDepth, 32)), stored(DType::U8, ceil_div(kDepth, 32))};
    const Value x = builder.input({"x", {DType::F32, {1, rows, kDepth}}});
    builder.output("y", dot(x, transpose(decoded(weights), {0, 2, 1})));
    CHECK(on_ordinary_values(std::move(builder).finish()) == "");
  }
}

TEST_CASE("convolutions are dots over windows") {
  for (const auto& [inputs, attributes] :
       {std::pair("x f32[2,32,14,13] w f32[20,32,3,3]", "'padding': [[1, 1], [1, 1]]"),
        std::pair("x f32[1,3,33,33] w f32[8,3,7,7]",
                  "'strides': [2, 2], 'padding': [[3, 3], [3, 3]]"),
        std::pair("x f32[2,6,20,20] w f32[6,1,3,3]", "'groups': 6, 'dilation': [2, 1]"),
        std::pair("x f16[2,4,19] w f16[6,2,4]",
                  "'groups': 2, 'input_dilation': [2], 'padding': [[3, 3]]")}) {
    CAPTURE(inputs);
    CHECK(on_ordinary_values(make_graph(inputs, {node("y", "conv", "'x', 'w'", attributes)})) ==
          "");
  }
}

}  // namespace
}  // namespace detc::test
