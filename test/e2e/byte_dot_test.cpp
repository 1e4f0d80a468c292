#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "e2e/same_bits.h"
#include "frontend/ir/products.h"
#include "support/text.h"

namespace detc::test {
namespace {

using Entries = std::vector<std::string>;

/// Of the lines along `axis`, a third are all `low` and a third all `high`, which makes each pair
/// of products as large as it can be. The others have any bytes between.
Tensor extreme_bytes(const TensorType& type, int axis, int low, int high) {
  std::mt19937 random(type.shape[axis]);
  Tensor bytes(type);
  for (int64_t i = 0; i < type.elements(); ++i) {
    const int64_t line = axis == 1 ? i % type.shape[2] : i / type.shape[2];
    const int any = low + int(random() % (high - low + 1));
    bytes.set_bits(i, uint8_t(line % 3 == 1 ? low : line % 3 == 2 ? high : any));
  }
  return bytes;
}

Tensor equal_bytes(const TensorType& type, int value) {
  return extreme_bytes(type, 1, value, value);
}

/// Of an input `a` by a constant `b`.
std::string product_disagreement(const Tensor& a, const Tensor& b, int most) {
  Builder builder;
  const Value rows = builder.input({.name = "a", .type = a.type()}), bytes = builder.constant(b);
  const Value sums = reduce(convert(bytes, DType::I32), {1}, Combine::Add);
  const Shape& shape = sums.shape();
  builder.output("y",
                 byte_dot(rows, words_of(bytes), reshape(sums, {shape[0], 1, shape[1]}), most));
  return disagreement(std::move(builder).finish(), {a});
}

struct Sizes {
  int64_t batch, m, k, n;
};

std::string on_extreme_bytes(DType dtype, int most, const Sizes& sizes) {
  const auto [batch, m, k, n] = sizes;
  const int low = is_signed(dtype) ? INT8_MIN : 0;
  return product_disagreement(
      extreme_bytes({dtype, {batch, m, k}}, 2, low, low + UINT8_MAX),
      extreme_bytes({DType::I8, {batch, k, n}}, 1, -most, std::min(most, INT8_MAX)), most);
}

/// Also checks that the graph is compiled to a byte dot.
std::string on_any_bytes(const Graph& graph) {
  const Plan plan = CompiledGraph(graph, {.targets = {"aarch64"}}).plan("aarch64");
  if (std::ranges::count(plan.launches, "dotprod", &Launch::extension) == 0) return "no byte dot";
  return disagreement(graph);
}

TEST_CASE("byte dots are exact on the greatest bytes") {
  // Without VNNI, two products fit 16 bits up to 64.
  for (const int most : {64, 65, 128}) {
    for (const DType dtype : {DType::U8, DType::I8}) {
      CAPTURE(cat(dtype, " by at most ", most));
      CHECK(on_extreme_bytes(dtype, most, {1, 7, 72, 19}) == "");
    }
  }
}

TEST_CASE("byte dots of any shape are exact") {
  int turn = 0;
  for (const Sizes& sizes : std::initializer_list<Sizes>{{1, 1, 4, 1},
                                                         {1, 1, 1700, 150},
                                                         {1, 3, 36, 400},
                                                         {3, 13, 20, 33},
                                                         {1, 50, 300, 1},
                                                         {1, 17, 3072, 64},
                                                         {1, 9, 4096, 16},
                                                         {1, 210, 64, 410},
                                                         {1, 3, 70'004, 3}}) {  // The sums wrap.
    const DType dtype = turn++ % 2 == 0 ? DType::U8 : DType::I8;
    CAPTURE(cat(dtype, ' ', sizes.batch, 'x', sizes.m, 'x', sizes.k, 'x', sizes.n));
    CHECK(on_extreme_bytes(dtype, 128, sizes) == "");
  }
}

TEST_CASE("a byte dot finds the one pair in a tile that would saturate") {
  constexpr int64_t kDepth = 44, kPairs = kDepth / 2;
  // Tiles have at most 8 rows and 128 columns. The other pairs are the greatest that are safe.
  constexpr int64_t kRowsApart = 9, kColumnsApart = 129;
  Tensor a = equal_bytes({DType::U8, {1, kPairs * kRowsApart + 1, kDepth}}, 129);
  for (int64_t pair = 0; pair < kPairs; ++pair) {
    a.set_bits((pair + 1) * kRowsApart * kDepth + 2 * pair, 130);
  }
  CHECK(product_disagreement(a, equal_bytes({DType::I8, {1, kDepth, 9}}, 127), 127) == "");

  constexpr int64_t kColumns = kPairs * kColumnsApart + 1;
  for (const int sign : {1, -1}) {
    Tensor b = equal_bytes({DType::I8, {1, kDepth, kColumns}}, 64 * sign);
    for (int64_t pair = 0; pair < kPairs; ++pair) {
      b.set_bits(2 * pair * kColumns + (pair + 1) * kColumnsApart, uint8_t(65 * sign));
    }
    CHECK(product_disagreement(equal_bytes({DType::U8, {1, 9, kDepth}}, 255), b, 65) == "");
  }
}

TEST_CASE("byte dots read transposed and computed operands, and a depth that fills no word") {
  const std::string swap = "'perm': [1, 0]", wide = "'dtype': 'i32'";
  CHECK(on_any_bytes(make_graph("a u8[21,131] b i8[131,35]",
                                {node("y", "matmul", "'a', 'b'", wide)})) == "");
  CHECK(on_any_bytes(
            make_graph("p i8[70,21] q u8[100,70]",
                       {node("a", "transpose", "'p'", swap), node("b", "transpose", "'q'", swap),
                        node("y", "matmul", "'a', 'b'", wide)})) == "");
}

TEST_CASE("byte dots read the windows of convolutions") {
  struct Case {
    std::string x, w, attributes;
  };
  for (const auto& [x, w, attributes] : {
           Case{"u8[2,6,5,64]", "i8[20,64,3,3]", "'padding': [[1, 1], [1, 1]]"},
           Case{"i8[1,4,5,200]", "i8[9,200,3,3]", "'padding': [[1, 0], [2, 1]]"},  // Two runs.
           Case{"u8[1,13,14,3]", "i8[17,3,7,7]", "'padding': [[3, 3], [3, 3]], 'strides': [2, 2]"},
           Case{"u8[1,9,8,18]", "u8[8,18,4,3]", "'dilation': [2, 1]"},
           Case{"i8[1,9,8,1]", "i8[16,1,5,5]", "'groups': 1"},
       }) {
    CAPTURE(x);
    CHECK(on_any_bytes(make_graph(
              cat("x ", x, " w ", w),
              {node("t", "transpose", "'x'", "'perm': [0, 3, 1, 2]"),
               node("y", "conv", "'t', 'w'", cat("'dtype': 'i32', ", attributes))})) == "");
  }
}

TEST_CASE("byte dots take ranges, and requantise in their epilogue") {
  const Entries nodes = {node("sums", "matmul", "'a', 'b'", "'dtype': 'i32'"),
                         node("real", "convert", "'sums'", "'dtype': 'f32'"),
                         node("scaled", "mul", "'real', 0.031"),
                         node("whole", "round", "'scaled'"),
                         node("moved", "add", "'whole', 3"),
                         node("codes", "convert", "'moved'", "'dtype': 'u8'"),
                         node("y", "xor", "'codes', 'r'")};
  std::vector<DimValues> rows, others;
  for (const int64_t m : {0, 1, 4, 5, 6, 7, 8, 9, 10, 200}) rows.push_back({{"m", m}});
  CHECK(ranged_disagreement(graph_text("a i8[m,40] b i8[40,37] r u8[m,37]", nodes),
                            {{"m", {0, 200}}}, rows) == "");
  for (const auto [k, n] : {std::pair{1, 1}, {5, 17}, {64, 48}, {771, 33}, {1600, 70}}) {
    others.push_back({{"k", k}, {"n", n}});
  }
  CHECK(ranged_disagreement(graph_text("a u8[7,k] b i8[k,n] r u8[7,n]", nodes),
                            {{"k", {1, 1600}}, {"n", {1, 70}}}, others) == "");
}

TEST_CASE("products that differ only in their epilogues' numbers share a function") {
  const auto layers = [](const std::string& op, const std::vector<std::string>& zeros) {
    Entries nodes;
    std::string x = "x";
    for (size_t i = 0; i < zeros.size(); ++i) {
      const auto step = [&](std::string_view name, std::string_view more,
                            std::string_view fields = {}) {
        const std::string result = cat('v', nodes.size());
        nodes.push_back(node(result, name, cat('\'', x, '\'', more), fields));
        x = result;
      };
      step("matmul", ", 'w'", "'dtype': 'i32'");
      step("convert", "", "'dtype': 'f32'");
      step("mul", cat(", 0.0", i + 3));
      step("round", "");
      step(op, cat(", ", zeros[i]));
      step("convert", "", "'dtype': 'u8'");
    }
    return make_graph("x u8[5,16] w i8[16,16]", nodes, cat('\'', x, '\''));
  };
  const auto functions = [](const Graph& graph, const std::set<std::string>& disabled = {}) {
    const CompiledGraph compiled(graph, {.targets = {"x86-64-v3"}, .disabled_passes = disabled});
    std::set<std::string> names;
    for (const Launch& launch : compiled.plan("x86-64-v3").launches) {
      if (!launch.extension.empty()) names.insert(launch.kernel);
    }
    return names.size();
  };
  const Graph whole = layers("add", {"3", "128", "-7"}), fractions = layers("add", {"3", "0.5"});
  CHECK(functions(whole) == 1);
  CHECK(functions(whole, {"share-scalars"}) == 3);
  CHECK(functions(layers("maximum", {"3", "4"})) == 2);
  CHECK(disagreement(whole) == "");
  CHECK(disagreement(fractions) == "");
}

TEST_CASE("quantising rounds ties to even before it adds the zero point, and saturates") {
  std::vector<double> numbers = {NAN, INFINITY, -INFINITY, 3e9, -3e9, 32767.5, -32768.5, 65534.5};
  for (int quarter = -1100; quarter < 1100; ++quarter) numbers.push_back(quarter / 4.0);
  const TensorType type{DType::F32, {std::ssize(numbers)}};
  Builder builder;
  std::vector<Tensor> inputs;
  const auto input = [&](const Tensor& tensor) {
    inputs.push_back(tensor);
    return builder.input({.name = cat('x', inputs.size()), .type = tensor.type()});
  };
  // An input of its own keeps each `round` in the kernel that converts it.
  const auto quantize = [&](DType dtype, std::optional<Value> zero) {
    const Value whole = elementwise(Op::Round, {input(tensor_of(type, numbers))});
    builder.output(cat('y', inputs.size()),
                   convert(zero ? elementwise(Op::Add, {whole, *zero}) : whole, dtype));
  };
  const Value given = convert(input(tensor_of({DType::I8, {}}, {-3})), DType::F32);
  for (const DType dtype : {DType::U8, DType::I8, DType::U16, DType::I16}) {
    quantize(dtype, std::nullopt);
    quantize(dtype, broadcast(given, {std::ssize(numbers)}, {}));
    for (const double zero : {0.0, 3.0, 128.0, -5.0, 0.5})
      quantize(dtype, builder.filled(type, zero));
  }
  CHECK(disagreement(std::move(builder).finish(), inputs) == "");
}

}  // namespace
}  // namespace detc::test
