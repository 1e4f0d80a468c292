#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "support/text.h"

namespace detc::test {
namespace {

struct Format {
  const char* codes;
  int low, high;  ///< Of the codes, both included.
  int zero = 0;
  int block = 32;
  const char* scales = "f16";
  /// The dtype of the offsets or the zero points, if it has any.
  const char* shifts = nullptr;
};

constexpr Format kQ8{"i8", -128, 127}, kQ4{"u8", 0, 15, 8};
constexpr Format kWithOffsets{"u8", 0, 31, 0, 32, "f16", "f16"};
constexpr Format kShortBlocks{"i8", -32, 31, 0, 16, "f32"};

using Element = std::function<double(int64_t row, int64_t column)>;

std::string matrix(std::string_view name, std::string_view dtype, int64_t rows, int64_t columns,
                   const Element& element) {
  std::vector<std::string> lines;
  for (int64_t row = 0; row < rows; ++row) {
    std::vector<std::string> line(columns);
    for (int64_t column = 0; column < columns; ++column) {
      const double number = element(row, column);
      line[column] = number == std::trunc(number) ? cat(int(number)) : std::to_string(number);
    }
    lines.push_back(cat('[', join(line), ']'));
  }
  return constant(name, dtype, cat('[', join(lines), ']'));
}

/// The constants and the node of `result = block_dot(x, …)`. The codes are seeded unless given.
std::vector<std::string> product(const Format& format, int64_t k, int64_t n,
                                 std::string_view result = "y", const Element& codes = {}) {
  std::mt19937 random(k * n);
  const Element code = [&](int64_t, int64_t) {
    return format.low + int(random() % (format.high - format.low + 1));
  };
  const Element fraction = [&](int64_t, int64_t) { return (int(random() % 2001) - 1000) / 999.0; };
  const int64_t blocks = ceil_div(k, format.block);
  std::vector<std::string> entries = {
      matrix("codes", format.codes, n, k, codes ? codes : code),
      matrix("scales", format.scales, n, blocks, fraction),
      node(result, "block_dot", cat("'x', 'codes', 'scales'", format.shifts ? ", 'shifts'" : ""),
           cat("'block': ", format.block, ", 'zero': ", format.zero))};
  if (format.shifts == nullptr) return entries;
  const bool are_codes = std::string_view(format.shifts) == format.codes;
  entries.push_back(matrix("shifts", format.shifts, n, blocks, are_codes ? code : fraction));
  return entries;
}

Graph product_graph(const Format& format, int64_t m, int64_t k, int64_t n,
                    const Element& codes = {}) {
  return make_graph(cat("x f32[", m, ',', k, ']'), product(format, k, n, "y", codes));
}

Tensor rows_of(int64_t m, int64_t k, const Element& element) {
  std::vector<double> numbers(m * k);
  for (int64_t i = 0; i < m * k; ++i) numbers[i] = element(i / k, i % k);
  return tensor_of({DType::F32, {m, k}}, numbers);
}

/// Special values would make nearly every sum a NaN.
std::string on_ordinary_values(const Graph& graph) {
  return disagreement(graph, seeded_inputs(graph, 1, Values::Ordinary));
}

TEST_CASE("block dots of each width, block and shift have the interpreter's bits") {
  for (const Format& format : std::initializer_list<Format>{
           kQ8,
           kQ4,
           kWithOffsets,
           kShortBlocks,
           {"u8", 0, 3, 2, 16, "bf16", "f32"},
           {"u8", 0, 15, 0, 128, "f32", "u8"},
           {"u8", 0, 31, 16, 16},
           {"i8", -64, 63, -5, 64},
           {"u8", 0, 255, 0, 16, "f32", "u8"},
       }) {
    CAPTURE(cat(format.low, "..", format.high, " in blocks of ", format.block));
    CHECK(on_ordinary_values(product_graph(format, 7, 590, 45)) == "");
  }
}

TEST_CASE("block dots of any shape follow the chain") {
  struct Case {
    Format format;
    int64_t m, k, n;
  };
  for (const auto& [format, m, k, n] : {
           Case{kQ4, 1, 1, 1},
           Case{kQ8, 1, 1024, 200},
           Case{kShortBlocks, 2, 48, 7},
           Case{kQ4, 133, 288, 88},          // Three blocks of rows.
           Case{kWithOffsets, 3, 4200, 37},  // Split along K.
           Case{kQ8, 2, 66'000, 3},          // More runs than one chain takes.
       }) {
    CAPTURE(cat(m, 'x', k, 'x', n));
    CHECK(on_ordinary_values(product_graph(format, m, k, n)) == "");
  }
}

TEST_CASE("the largest products of a block dot do not saturate") {
  for (const Format& format : std::initializer_list<Format>{
           kQ8, kQ4, kWithOffsets, {"u8", 0, 63}, {"u8", 0, 127}, {"u8", 0, 255}}) {
    CAPTURE(format.high);
    const Graph graph = product_graph(
        format, 20, 64, 16, [&](int64_t n, int64_t) { return n % 2 ? format.low : format.high; });
    // The codes of a row are all ±127, or all but one are near a multiple of 8, where each digit in
    // base 16 is at its largest.
    const Tensor x = rows_of(20, 64, [](int64_t m, int64_t k) {
      return double((m % 2 ? -1 : 1) * (k % 32 == 0 ? 127 : 127 - m / 2));
    });
    CHECK(disagreement(graph, {x}) == "");
  }
}

TEST_CASE("zero, tiny and non-finite blocks of activations spoil only their rows") {
  const std::vector<double> largest = {0,       -0.0,   0x1p-149, 0x1.fffffep-120, 0x1p-119,
                                       0x1p126, 0x1p-3, INFINITY, -INFINITY,       NAN};
  const int64_t m = std::ssize(largest) * 2;
  // Codes of n + ½, in one block of a row or in both.
  const Tensor x = rows_of(m, 64, [&](int64_t row, int64_t k) {
    const double amax = k >= 32 || row % 2 ? largest[row / 2] : 1;
    if (k % 32 == 5) return amax;
    return (std::isfinite(amax) ? amax : 1) * (double(k) - 31.5) / 127;
  });
  for (const Format& format : {kQ8, kWithOffsets, kShortBlocks}) {
    const Graph graph = product_graph(format, m, 64, 9);
    CHECK(disagreement(graph, {x}) == "");
  }
  const Graph ones = make_graph(
      "x f32[20,64]",
      {matrix("codes", "i8", 1, 64, [](int64_t, int64_t k) { return k % 32 == 5; }),
       constant("scales", "f32", "[[1, 1]]"), node("sums", "block_dot", "'x', 'codes', 'scales'"),
       node("y", "is_finite", "'sums'")});
  const Tensor finite = evaluate(ones, {x})[0];
  for (int64_t row = 0; row < m; ++row) {
    CHECK(bool(finite.bits(row)) == std::isfinite(largest[row / 2]));
  }
}

TEST_CASE("a block dot's weights may be inputs, of any number of columns") {
  const std::string text =
      graph_text("x f16[3,96] codes i8[n,96] scales f32[n,6] offsets bf16[n,6]",
                 {node("y", "block_dot", "'x', 'codes', 'scales', 'offsets'", "'block': 16")});
  CHECK(ranged_disagreement(text, {{"n", {0, 70}}},
                            {{{"n", 0}}, {{"n", 5}}, {{"n", 32}}, {{"n", 70}}}) == "");
}

TEST_CASE("one block dot serves any number of rows") {
  const std::vector<DimValues> sizes = {{{"m", 0}}, {{"m", 1}},  {{"m", 3}}, {{"m", 8}},
                                        {{"m", 9}}, {{"m", 65}}, {{"m", 70}}};
  for (const auto& [format, k, n] : {std::tuple{kQ4, 320, 50}, {kQ8, 4096, 9}}) {
    const std::string text = graph_text(cat("x f32[m,", k, ']'), product(format, k, n));
    CHECK(ranged_disagreement(text, {{"m", {0, 70}}}, sizes) == "");
  }
}

TEST_CASE("a row of a block dot depends on no other row, and not on the threads") {
  const Graph many = product_graph(kQ4, 70, 4096, 70), one = product_graph(kQ4, 1, 4096, 70);
  const std::vector<Tensor> inputs = seeded_inputs(many, 1, Values::Ordinary);
  const std::vector<Tensor> wanted = evaluate(many, inputs);
  const CompiledGraph together(many, {.targets = {"host"}}), alone(one, {.targets = {"host"}});
  const auto& [target, plan] = *alone.variant().targets.begin();
  CHECK(plan.launches.size() == 3);  // The quantisation, the parts of K, and their chain.
  for (const int threads : {1, 2, 7}) {
    CHECK(first_difference(together.run(target, inputs, threads), wanted) == "");
    CHECK(first_difference(alone.run(target, {start_of(inputs[0], {1, 4096})}, threads),
                           {start_of(wanted[0], {1, 70})}) == "");
  }
}

TEST_CASE("a block dot takes one launch to quantise, and one with its epilogue") {
  std::vector<std::string> entries = product(kQ4, 256, 40, "sums");
  entries.push_back(node("biased", "add", "'sums', 'bias'"));
  entries.push_back(node("active", "silu", "'biased'"));
  entries.push_back(node("y", "convert", "'active'", "'dtype': 'bf16'"));
  const Graph graph = make_graph("x f32[2,19,256] bias f32[40]", entries);
  const CompiledGraph compiled(graph);
  for (const auto& [target, plan] : compiled.variant().targets) CHECK(plan.launches.size() == 2);
  CHECK(on_ordinary_values(graph) == "");
}

TEST_CASE("short rows that are passed over several times keep their bits") {
  for (const int length : {7, 20, 32}) {
    CAPTURE(length);
    const Graph graph = make_graph(
        cat("x f32[37,", length, ']'),
        {node("top", "reduce_max", "'x'", "'axes': [1], 'keepdims': true"),
         node("half", "mul", "'top', 0.5"), node("shares", "div", "'x', 'top'"),
         node("total", "sum", "'shares'", "'axes': [1]"), node("soft", "softmax", "'x'")},
        "'half', 'shares', 'total', 'soft'");
    CHECK(disagreement(graph) == "");
  }
}

}  // namespace
}  // namespace detc::test
