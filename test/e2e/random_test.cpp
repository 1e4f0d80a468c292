#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "e2e/same_bits.h"
#include "frontend/elementary/host.h"
#include "frontend/ir/scalar.h"
#include "frontend/json/reader.h"
#include "opt/pipeline.h"
#include "support/text.h"
#include "tensor/philox.h"

#if __has_include(<curand_kernel.h>)
#define QUALIFIERS static inline  // Makes cuRAND's device functions host ones.
#include <curand_kernel.h>
#endif

namespace detc::test {
namespace {

using Entries = std::vector<std::string>;

Tensor words_of(const Dims& shape, const std::vector<uint64_t>& words) {
  Tensor tensor(TensorType{DType::U64, shape});
  for (int64_t i = 0; i < std::ssize(words); ++i) tensor.set_bits(i, words[i]);
  return tensor;
}

double normal_cdf(double z) { return std::erfc(-z / std::sqrt(2.0)) / 2; }

/// 2^18 draws of compiled code.
std::vector<double> draws(const std::string& op) {
  const CompiledGraph compiled(make_graph("s u64[]", {node("y", op, "'s'", "'shape': [262144]")}),
                               {.targets = {"host"}});
  const Tensor y = compiled.run(compiled.variant().targets.begin()->first, {words_of({}, {7})})[0];
  std::vector<double> numbers(y.type().elements());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = number_of(y.bits(i), DType::F32);
  return numbers;
}

/// Checks that numbers in [0, 1) are uniform, and that neighbours are uncorrelated.
void check_uniform(std::vector<double> numbers) {
  const double count = double(numbers.size());
  for (size_t lag = 1; lag <= 4; ++lag) {
    double sum = 0;
    for (size_t i = lag; i < numbers.size(); ++i)
      sum += (numbers[i] - 0.5) * (numbers[i - lag] - 0.5);
    CHECK(std::fabs(12 * sum / std::sqrt(count)) < 4);
  }
  std::ranges::sort(numbers);
  CHECK((numbers.front() >= 0 && numbers.back() < 1));
  double distance = 0;
  for (size_t i = 0; i < numbers.size(); ++i) {
    distance = std::max(distance, std::fabs(numbers[i] - (double(i) + 0.5) / count));
  }
  CHECK(distance * std::sqrt(count) < 1.95);  // Kolmogorov's bound for p = 0.001.
}

Program kernels_of(const Graph& graph) {
  const Pipeline pipeline;
  return pipeline.lower(pipeline.optimize(graph), Device::Gpu);
}

bool has_philox(const Kernel& kernel) {
  return std::ranges::count(kernel.exprs, Op::Philox, &Expr::op) > 0;
}

TEST_CASE("compiled code gives Philox's known answer") {
  const CompiledGraph compiled(
      make_graph("s u64[]", {node("y", "rng_bits", "'s'", "'shape': [4]")}));
  Tensor wanted(TensorType{DType::U32, {4}});
  int64_t i = 0;
  for (const uint32_t word : {0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U})
    wanted.set_bits(i++, word);
  for (const auto& [target, plan] : compiled.variant().targets) {
    CHECK(first_difference(compiled.run(target, {words_of({}, {0})}), {wanted}) == "");
  }
}

TEST_CASE("compiled code gives cuRAND's words at any offset") {
  constexpr int64_t kLength = 20'000;  // Enough for a GPU thread to take a vector.
  const std::vector<uint64_t> offsets = {0,        1, 2, 7, (1ULL << 34) - 5, 0xF000000000000002,
                                         ~0ULL - 9};
  const std::vector<uint64_t> seeds = {0, 1, 1234, 1ULL << 32, 0xFEDCBA9876543210, ~0ULL, 5};
  Tensor wanted(TensorType{DType::U32, {7, kLength}});
  for (int64_t row = 0; row < 7; ++row) {
#ifdef QUALIFIERS
    curandStatePhilox4_32_10_t state;
    curand_init(seeds[row], 0x8000000100000003, offsets[row], &state);
    for (int64_t i = 0; i < kLength; ++i) wanted.set_bits(row * kLength + i, curand(&state));
#else  // The tests of `philox_word` hold it to words recorded from cuRAND.
    for (int64_t i = 0; i < kLength; ++i) {
      wanted.set_bits(row * kLength + i,
                      philox_word(seeds[row], 0x8000000100000003, offsets[row], i));
    }
#endif
  }
  const Graph graph = make_graph(
      "s u64[7] o u64[7]",
      {node("y", "rng_bits", "'s', 'o'", "'shape': [20000], 'subsequence': 9223372041149743107")});
  const std::vector<Tensor> inputs = {words_of({7}, seeds), words_of({7}, offsets)};
  const CompiledGraph compiled(graph);
  for (const auto& [target, plan] : compiled.variant().targets) {
    CHECK(first_difference(compiled.run(target, inputs), {wanted}) == "");
  }
  CHECK(disagreement(graph, inputs) == "");
}

TEST_CASE("seeds and offsets of any dtypes and shapes give the interpreter's bits") {
  CHECK(disagreement(
            make_graph("a i8[3,2] b u16[2] c i32[] d u64[70] e i64[0]",
                       {node("y", "rng_normal", "'a', 'b'", "'shape': [5, 13]"),
                        node("z", "rng_uniform", "'c', 'c'", "'shape': [333]"),
                        node("u", "rng_bits", "'d', -3", "'shape': []"),
                        node("v", "rng_normal", "18446744073709551615, 6", "'shape': [5001]"),
                        node("w", "rng_bits", "'e'", "'shape': [3]")},
                       "'y', 'z', 'u', 'v', 'w'")) == "");
}

TEST_CASE("random numbers keep their bits under views, reductions and dots") {
  CHECK(disagreement(make_graph(
            "s i64[] o u8[] x f32[40,72] w f32[72,72]",
            {node("r", "rng_normal", "'s', 'o'", "'shape': [40, 72]"),
             node("p", "pad", "'r', 0", "'low': [0, 3], 'high': [1, 2]"),
             node("r1", "rng_uniform", "'s', 'o'", "'shape': [40, 72], 'subsequence': 1"),
             node("t", "transpose", "'r1'", "'perm': [1, 0]"),
             node("r2", "rng_normal", "'s', 'o'", "'shape': [9, 301], 'subsequence': 2"),
             node("m", "sum", "'r2'", "'axes': [1]"),
             node("r3", "rng_uniform", "'s', 'o'", "'shape': [40, 72], 'subsequence': 3"),
             node("d", "matmul", "'x', 'w'"), node("y", "mul", "'d', 'r3'"),
             node("r4", "rng_bits", "'s'", "'shape': [999], 'subsequence': 4"),
             node("c", "slice", "'r4'", "'start': [5], 'stop': [990]")},
            "'p', 't', 'm', 'y', 'c'")) == "");
}

TEST_CASE("dropout is one kernel that stores no mask") {
  const Graph graph = make_graph(
      "x f32[64,100] s u64[]",
      {node("r", "rng_uniform", "'s'", "'shape': [64, 100]"), node("keep", "ge", "'r', 0.1"),
       node("up", "div", "'x', 0.9"), node("y", "select", "'keep', 'up', 0")});
  const CompiledGraph compiled(graph);
  for (const auto& [target, plan] : compiled.variant().targets) {
    CHECK(plan.launches.size() == 1);
    CHECK(plan.arena_bytes == 0);
  }
  CHECK(disagreement(graph) == "");
}

TEST_CASE("random numbers that are read many times are drawn once") {
  for (const char* op : {"add", "matmul"}) {
    const Program program = kernels_of(make_graph(
        "x f32[8,64,64] s u64[]",
        {node("r", "rng_uniform", "'s'", "'shape': [64, 64]"), node("y", op, "'x', 'r'")}));
    REQUIRE(program.kernels.size() == 2);
    CHECK(has_philox(program.kernels[0]));
    CHECK(program.kernels[0].extents == Dims{4096});
    CHECK(!has_philox(program.kernels[1]));
  }
}

TEST_CASE("rng_uniform and rng_normal have their distributions") {
  check_uniform(draws("rng_uniform"));
  std::vector<double> normals = draws("rng_normal");
  const auto far = std::ranges::count_if(normals, [](double z) { return std::fabs(z) > 3.5; });
  const double expected = 2 * normal_cdf(-3.5) * double(normals.size());
  CHECK(std::fabs(double(far) - expected) < 4 * std::sqrt(expected));
  std::ranges::transform(normals, normals.begin(), normal_cdf);
  check_uniform(normals);
}

// Users' golden files hold these bits. If the hash changes, mend the code and not the hash.
TEST_CASE("a normal variate is its word's quantile, is symmetric, and never changes") {
  constexpr uint32_t kLast = 0x7FFFFFFF;
  double worst = 0;
  uint64_t hash = 0;
  bool symmetric = true;
  for (uint32_t step = 0; step <= kLast / 2; step += 1 + step / 8192) {
    for (const uint32_t word : {step, kLast - step}) {
      const float z = normal_of_word(word);
      const double tail = (double(kLast - word) + 0.5) * 0x1p-32;
      const double density = std::exp(-0.5 * z * z) / std::sqrt(2 * M_PI);
      worst = std::max(worst, std::fabs((normal_cdf(-z) - tail) / density / z));
      symmetric = symmetric && z > 0 && normal_of_word(word | ~kLast) == -z;
      hash = hash * 1099511628211 + std::bit_cast<uint32_t>(z);
    }
  }
  CHECK(worst < 1e-6);
  CHECK(symmetric);
  CHECK(hash == 0x505031A338E5A868);
}

TEST_CASE("two nodes that draw the same numbers get a warning") {
  const auto warnings = [](const char* first, const char* second, const char* attributes = "") {
    std::string text =
        graph_text("s i32[2] t i32[2] o u8[]",
                   {node("a", "rng_bits", first, "'shape': [3]"),
                    node("b", "rng_normal", second, cat("'shape': [5]", attributes))},
                   "'a', 'b'");
    std::ranges::replace(text, '\'', '"');
    return parse_graph(text).warnings;
  };
  const Entries same = warnings("'s', 'o'", "'s', 'o'");
  REQUIRE(same.size() == 1);
  CHECK(same[0].starts_with(R"(graph.json: the nodes "a" and "b" have the same seed)"));
  CHECK(warnings("'s'", "'s', 0").size() == 1);
  CHECK(warnings("7", "{'value': 7, 'dtype': 'u8'}").size() == 1);
  CHECK(warnings("7", "8").empty());
  CHECK(warnings("'s'", "'t'").empty());
  CHECK(warnings("'s'", "'s', 'o'").empty());
  CHECK(warnings("'s'", "'s'", ", 'subsequence': 1").empty());
}

}  // namespace
}  // namespace detc::test
