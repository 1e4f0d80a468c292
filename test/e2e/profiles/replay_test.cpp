#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/scalar.h"
#include "support/text.h"

namespace detc::test {
namespace {

using enum DType;

struct Arithmetic {
  Profile profile;
  DType dtype;
};
constexpr Arithmetic kArithmetics[] = {
    {Profile::Sm80, F16}, {Profile::Sm90, BF16}, {Profile::Sm90, F16}, {Profile::Sm80, BF16}};

struct Sizes {
  int64_t m, k, n;
};

Graph matmul(const Arithmetic& how, const Sizes& sizes) {
  return make_graph(cat("a ", how.dtype, '[', sizes.m, ',', sizes.k, "] b ", how.dtype, '[',
                        sizes.k, ',', sizes.n, ']'),
                    {node("y", "matmul", "'a', 'b'", "'dtype': 'f32'")}, "'y'", {how.profile});
}

CompileOptions on_cpus() {
#ifdef __x86_64__
  return {.targets = {"host", "x86-64-v3"}};
#else
  return {.targets = {"host"}};
#endif
}

std::string on_ordinary_values(const Graph& graph) {
  return disagreement(graph, seeded_inputs(graph, 1, Values::Ordinary), on_cpus());
}

/// A kind of data: exponent fields within `spread` of `field`, and some zeros and special values.
struct Mix {
  int field, spread;
  unsigned zero_percent = 0, special_percent = 0;
  /// Bits that every element has set.
  uint64_t ones = 0;
};

Tensor draw(const TensorType& type, const Mix& mix, std::mt19937& random) {
  const int fraction_bits = type.dtype == F16 ? 10 : 7;
  const int top = 0x7FFF >> fraction_bits;
  Tensor tensor(type);
  for (int64_t i = 0; i < type.elements(); ++i) {
    const int field =
        std::clamp(mix.field - mix.spread + int(random() % (2 * mix.spread + 1)), 0, top - 1);
    uint64_t bits = field << fraction_bits | random() % (1U << fraction_bits);
    if (random() % 100 < mix.special_percent) bits = top << fraction_bits | (random() % 4 / 3);
    if (random() % 100 < mix.zero_percent) bits = 0;
    tensor.set_bits(i, bits | (random() & 0x8000) | mix.ones);
  }
  return tensor;
}

/// Products from below the least `f32` to above the largest, if the dtype reaches that far.
std::vector<Mix> mixes(DType dtype) {
  const int bias = dtype == F16 ? 15 : 127;
  std::vector<Mix> all = {{bias, bias},
                          {bias, 8, 20, 1},
                          {0, 1, 30},
                          {bias, 0, 0, 0, dtype == F16 ? 0x83FEU : 0x807EU}};
  for (int field = 0; field <= 2 * bias; ++field) {
    const int exponent = 2 * (field - bias);
    const bool near_an_edge =
        (exponent > -160 && exponent < -94) || exponent / 16 == 7 || exponent == 128;
    if (!near_an_edge && field % 16 != 0) continue;
    all.push_back({field, 1});
    all.push_back({field, 6, 70});
  }
  return all;
}

TEST_CASE("the CPU replays blocks over the whole range of exponents") {
  std::mt19937 random(1);
  for (const Arithmetic& how : kArithmetics) {
    const Graph graph = matmul(how, {8, 48, 32});
    const CompiledGraph compiled(graph, on_cpus());
    for (const Mix& mix : mixes(how.dtype)) {
      CAPTURE(cat(how.profile, ' ', how.dtype, ' ', mix.field, ' ', mix.spread));
      const std::vector inputs = {draw(graph.inputs[0].type, mix, random),
                                  draw(graph.inputs[1].type, mix, random)};
      const std::vector<Tensor> wanted = evaluate(graph, inputs);
      for (const auto& [target, plan] : compiled.variant().targets) {
        CHECK(first_difference(compiled.run(target, inputs), wanted) == "");
      }
    }
  }
}

TEST_CASE("the CPU replays a block whose sum passes 31 bits") {
  for (const DType dtype : {F16, BF16}) {
    for (const double sign : {1, -1}) {
      const double most = number_of(bits_of(2, dtype) - 1, dtype);
      std::vector<double> a(32, sign * most), b(32, most);
      std::fill_n(b.begin() + 1, 15, 0);
      b[0] = 0.875;
      const std::vector inputs = {tensor_of({dtype, {1, 32}}, a), tensor_of({dtype, {32, 1}}, b)};
      CHECK(disagreement(matmul({Profile::Sm90, dtype}, {1, 32, 1}), inputs, on_cpus()) == "");
    }
  }
}

TEST_CASE("the CPU replays dots of any shape") {
  size_t turn = 0;
  for (const Sizes& sizes : std::initializer_list<Sizes>{{1, 1, 1},
                                                         {1, 700, 130},
                                                         {2, 263, 37},
                                                         {3, 512, 3},
                                                         {50, 300, 1},
                                                         {33, 17, 47},
                                                         {5, 7, 2},
                                                         {64, 256, 64},
                                                         {131, 24, 300},
                                                         {2, 66'000, 3}}) {
    CAPTURE(cat(sizes.m, 'x', sizes.k, 'x', sizes.n));
    CHECK(on_ordinary_values(matmul(kArithmetics[turn++ % 4], sizes)) == "");
  }
}

TEST_CASE("the CPU replays transposed operands, convolutions and epilogues") {
  for (const Profile profile : {Profile::Sm80, Profile::Sm90}) {
    const Graph graph = make_graph(
        "a bf16[2,43,5] b bf16[2,19,43] x f16[2,4,7,6] w f16[6,2,3,3] each f16[4,1,3,3]",
        {node("d", "dot", "'a', 'b'",
              "'lhs_batch': [0], 'rhs_batch': [0], 'lhs_contracting': [1], 'rhs_contracting': [2]"),
         node("y", "tanh", "'d'"),
         node("c", "conv", "'x', 'w'", "'groups': 2, 'padding': [[1, 1], [2, 0]]"),
         node("e", "conv", "'x', 'each'", "'groups': 4, 'strides': [2, 1]")},
        "'y', 'c', 'e'", {profile});
    CHECK(disagreement(graph, on_cpus()) == "");
  }
}

TEST_CASE("a profile changes dots of halves, and no others") {
  const auto result = [](const char* dtype, const char* wanted, Profile profile) {
    const Graph graph = make_graph(
        cat("a ", dtype, "[4,64] b ", dtype, "[64,4]"),
        {node("y", "matmul", "'a', 'b'", cat("'dtype': '", wanted, '\''))}, "'y'", {profile});
    return show(evaluate(graph, seeded_inputs(graph, 1, Values::Ordinary))[0]);
  };
  CHECK(result("f16", "f32", Profile::Sm80) != result("f16", "f32", Profile::Portable));
  CHECK(result("f16", "f32", Profile::Sm80) != result("f16", "f32", Profile::Sm90));
  CHECK(result("f16", "f64", Profile::Sm80) == result("f16", "f64", Profile::Portable));
  CHECK(result("f32", "f32", Profile::Sm90) == result("f32", "f32", Profile::Portable));
}

TEST_CASE("neither other rows nor zeros after the last term change a row") {
  for (const Profile profile : {Profile::Sm80, Profile::Sm90}) {
    const Graph graph =
        make_graph("a f16[5,250] b f16[250,9]",
                   {node("wide", "pad", "'a', 0", "'low': [0, 0], 'high': [4, 300]"),
                    node("tall", "pad", "'b', 0", "'low': [0, 0], 'high': [300, 0]"),
                    node("all", "matmul", "'wide', 'tall'", "'dtype': 'f32'"),
                    node("kept", "slice", "'all'", "'start': [2, 0], 'stop': [3, 9]"),
                    node("row", "slice", "'a'", "'start': [2, 0], 'stop': [3, 250]"),
                    node("alone", "matmul", "'row', 'b'", "'dtype': 'f32'")},
                   "'kept', 'alone'", {profile});
    const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
    const std::vector<Tensor> results = evaluate(graph, inputs);
    CHECK(show(results[0]) == show(results[1]));
    CHECK(disagreement(graph, inputs, on_cpus()) == "");
  }
}

}  // namespace
}  // namespace detc::test
