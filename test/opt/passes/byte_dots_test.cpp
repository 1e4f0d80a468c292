#include "opt/passes/bytes/byte_dots.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/axes.h"
#include "opt/before_after.h"
#include "opt/passes/layout.h"
#include "opt/passes/simplify.h"
#include "support/text.h"

namespace detc::test {
namespace {

using Entries = std::vector<std::string>;

Graph simplified_byte_dots(const Graph& graph) { return use_byte_dots(simplify(graph)); }

const Node* byte_dot_of(const Graph& graph) {
  const auto found = std::ranges::find(graph.nodes, Op::ByteDot, &Node::op);
  return found == graph.nodes.end() ? nullptr : &*found;
}

/// Whether the pass leaves this op, once it is seen to keep the bits.
bool leaves(const Graph& graph, Op op) {
  return ops_after(simplified_byte_dots, graph).find(to_string(op)) != std::string::npos;
}

bool fires(const Graph& graph) { return leaves(graph, Op::ByteDot); }

/// "NAME" is `codes` less `zero`, in `i32`.
Entries centred(std::string_view name, std::string_view codes, std::string_view zero) {
  return {node(cat(name, ".wide"), "convert", cat('\'', codes, '\''), "'dtype': 'i32'"),
          node(cat(name, ".zero"), "convert", cat('\'', zero, '\''), "'dtype': 'i32'"),
          node(name, "sub", cat('\'', name, ".wide', '", name, ".zero'"))};
}

/// A product of the centred "a" and "b", whose zero points are "za" and "zb".
Entries centred_product(Entries entries, std::string_view op = "matmul",
                        std::string_view attributes = {}) {
  for (const Entries& side : {centred("left", "a", "za"), centred("right", "b", "zb")}) {
    entries.insert(entries.end(), side.begin(), side.end());
  }
  entries.push_back(node("y", op, "'left', 'right'", attributes));
  return entries;
}

TEST_CASE("byte-dots takes a zero point out of the product") {
  const Graph graph =
      make_graph("a u8[3,4] za u8[]",
                 centred_product({constant("b", "i8", "[[1, -7], [2, 0], [3, 0], [4, 1]]"),
                                  constant("zb", "i8", "0")}));
  check_pass(use_byte_dots, simplify(graph), R"(
    %0 = i32[3,4] convert(a)
    %1 = i32[] convert(za)
    %2 = i32[3,4] broadcast(%1) axes=[]
    %3 = i32[3,4] sub(%0, %2)
    %4 = i32[4,2] convert(i8[4,2]{1, -7, 2, 0, 3, 0, 4, 1})
    %5 = i32[1,3,4] reshape(%3)
    %6 = i32[1,4,2] reshape(%4)
    %7 = i32[1,3,2] dot(%5, %6)
    y = i32[3,2] reshape(%7)
    ==>
    %0 = i32[] convert(za)
    %1 = u8[1,3,4] reshape(a)
    %2 = i32[1,3,2] byte_dot(%1, u32[1,1,2]{67305985, 16777465}, i32[1,1,2]{10, -6}) most=7
    %3 = i32[1,1,2] broadcast(%0) axes=[]
    %4 = i32[1,1,2] mul(i32[1,1,2]{10, -6}, %3)
    %5 = i32[1,3,2] broadcast(%4) axes=[0,1,2]
    %6 = i32[1,3,2] sub(%2, %5)
    y = i32[3,2] reshape(%6)
  )");
}

TEST_CASE("byte-dots shifts weights by their zero points, and finds their bound") {
  const auto after = [](std::string_view codes, std::string_view zero) {
    const Graph graph = make_graph(
        "a u8[3,4]", centred_product({constant("za", "u8", "0"), constant("b", "u8", codes),
                                      constant("zb", "u8", zero)}));
    const bool corrects = leaves(graph, Op::Reduce);
    const Graph result = simplified_byte_dots(graph);
    return cat(byte_dot_of(result)->get<ByteDotAttributes>().most, corrects ? " corrected" : "");
  };
  CHECK_EQ(after("[[100, 7], [140, 8], [90, 9], [99, 0]]", "[100, 8]"), "40");
  CHECK_EQ(after("[[0], [255], [1], [2]]", "128"), "128");
  CHECK_EQ(after("[[0], [255], [1], [2]]", "127"), "128 corrected");
  CHECK_EQ(after("[[200], [210], [205], [202]]", "0"), "5 corrected");
}

TEST_CASE("byte-dots leaves other dots alone") {
  const auto product = [](std::string_view inputs, std::string_view dtype) {
    return make_graph(inputs, {node("y", "matmul", "'a', 'b'", cat("'dtype': '", dtype, '\''))});
  };
  CHECK(fires(product("a u8[5,9] b i8[9,6]", "i32")));
  CHECK(fires(product("a u8[5,9] b u8[9,6]", "u32")));
  CHECK_FALSE(fires(product("a i16[5,9] b i16[9,6]", "i32")));
  CHECK_FALSE(fires(product("a i8[5,9] b i8[9,6]", "i64")));
  CHECK_FALSE(fires(product("a i8[5,3] b i8[3,6]", "i32")));  // Less than a word.
  CHECK_FALSE(fires(product("a i8[1,9] b i8[9,6]", "i32")));  // Words for one row cost too much.
  // Zero points that change along K.
  CHECK_FALSE(fires(make_graph("a u8[5,8] za u8[8] b i8[8,8] zb i8[]", centred_product({}))));
  CHECK_FALSE(fires(make_graph("a u8[5,8] za u8[] b i8[8,8] zb i8[8,1]", centred_product({}))));
  // Weights that span more than a byte.
  const auto wide_weights = [](std::string_view values) {
    return make_graph("a u8[5,4]", {constant("b", "i32", values),
                                    node("wide", "convert", "'a'", "'dtype': 'i32'"),
                                    node("y", "matmul", "'wide', 'b'")});
  };
  CHECK(fires(wide_weights("[[1000], [1255], [1001], [1002]]")));
  CHECK_FALSE(fires(wide_weights("[[1000], [1256], [1001], [1002]]")));
}

TEST_CASE("byte-dots joins groups whose constant filters are too few for a vector") {
  const auto product_shape = [](int64_t groups, int64_t filters) {
    std::vector<std::string> kernels(groups * filters);
    for (size_t i = 0; i < kernels.size(); ++i) kernels[i] = cat("[[", i, ", -128], [127, 5]]");
    const Graph graph =
        ranged_graph({{"n", {3, 9}}}, cat("x u8[1,", 2 * groups, ",n]"),
                     {constant("w", "i8", cat('[', join(kernels), ']')),
                      node("y", "conv", "'x', 'w'", cat("'dtype': 'i32', 'groups': ", groups))});
    REQUIRE(fires(graph));
    return byte_dot_of(simplified_byte_dots(graph))->type.shape.high();
  };
  CHECK_EQ(product_shape(8, 4), Dims{2, 8, 16});
  CHECK_EQ(product_shape(3, 2), Dims{1, 8, 6});
  CHECK_EQ(product_shape(2, 16), Dims{2, 8, 16});
}

TEST_CASE("byte-dots pads by a zero point that is added") {
  const auto shifted_by = [](int offset) {
    return make_graph("x u8[1,4,9] w i8[5,4,3]",
                      {node("wide", "convert", "'x'", "'dtype': 'i32'"),
                       node("left", "add", cat("'wide', ", offset)),
                       node("right", "convert", "'w'", "'dtype': 'i32'"),
                       node("y", "conv", "'left', 'right'", "'padding': [[1, 1]]")});
  };
  CHECK(fires(shifted_by(-255)));
  CHECK_FALSE(fires(shifted_by(-256)));  // No byte stands for 0.
  CHECK_FALSE(fires(shifted_by(1)));
}

TEST_CASE("byte-dots takes ranged sizes") {
  CHECK(fires(ranged_graph({{"m", {0, 9}}, {"k", {1, 11}}, {"n", {0, 5}}},
                           "a i8[m,k] za i8[m,1] b u8[k,n] zb u8[n]", centred_product({}))));
  CHECK(fires(
      ranged_graph({{"k", {0, 11}}}, "a u8[4,k] za u8[] b u8[k,3] zb u8[]", centred_product({}))));
}

TEST_CASE("byte dots that meet in a sum are each stored as bytes") {
  Entries nodes = {node("y", "add", "'p.bytes', 'q.bytes'")};
  for (const std::string name : {"p", "q"}) {
    nodes.push_back(node(name + ".sums", "matmul", cat("'a', '", name, '\''), "'dtype': 'i32'"));
    nodes.push_back(node(name + ".bytes", "convert", cat('\'', name, ".sums'"), "'dtype': 'u8'"));
  }
  const Graph graph = make_graph("a u8[5,8] p i8[8,6] q i8[8,6]", nodes);
  std::vector<DType> stored;
  for (const Kernel& kernel : fuse(simplified_byte_dots(graph), true).kernels) {
    if (kernel.hero == Hero::ByteDot) stored.push_back(kernel.parameters[0].dtype);
  }
  CHECK_EQ(join(stored), "u8, u8");
}

/// Draws centred products of bytes, in which half the numbers are at an end of their range.
class ByteGraphs {
 public:
  explicit ByteGraphs(uint64_t seed) : random_(seed) {}

  Graph matmul() {
    const int64_t m = between(4, 20), k = between(4, 40), n = between(4, 20);
    const Dims batch = one_in(3) ? Dims{2} : Dims{};
    add_operand("a", {m, k}, one_in(2) ? Dims{m, 1} : Dims{}, batch, one_in(3));
    add_operand("b", {k, n}, one_in(2) ? Dims{n} : Dims{}, one_in(2) ? batch : Dims{},
                !has_weight_ && !one_in(3));
    return make_graph(inputs_, centred_product(entries_));
  }

  Graph conv() {
    const int64_t groups = one_in(2) ? between(2, 6) : 1, channels = between(2, 9),
                  filters = between(2, 9);
    add_operand("a", {2, groups * channels, 6, 7}, {}, {}, false);
    add_operand("b", {groups * filters, channels, between(2, 3), between(1, 3)},
                one_in(2) ? Dims{groups * filters, 1, 1, 1} : Dims{}, {}, !one_in(4));
    const std::string attributes =
        cat("'groups': ", groups, ", 'strides': [1, ", between(1, 2), "], 'dilation': [",
            between(1, 2), ", 1], 'input_dilation': [1, ", between(1, 2), "], 'padding': [[",
            between(0, 2), ", 1], [0, ", between(0, 2), "]]");
    return make_graph(inputs_, centred_product(entries_, "conv", attributes));
  }

  std::vector<Tensor> inputs_of(const Graph& graph) {
    std::vector<Tensor> inputs;
    for (const InputSpec& input : graph.inputs) {
      Tensor& tensor = inputs.emplace_back(input.type);
      for (int64_t i = 0; i < input.type.elements(); ++i) {
        tensor.set_bits(i, uint8_t(number(input.type.dtype)));
      }
    }
    return inputs;
  }

 private:
  int64_t between(int64_t low, int64_t high) { return low + int64_t(random_() % (high - low + 1)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  int64_t number(DType dtype) {
    return (one_in(2) ? between(0, 255) : 255 * between(0, 1)) - (is_signed(dtype) ? 128 : 0);
  }

  std::string numbers(DType dtype, std::span<const int64_t> shape) {
    if (shape.empty()) return cat(number(dtype));
    std::vector<std::string> rows(shape[0]);
    for (std::string& row : rows) row = numbers(dtype, shape.subspan(1));
    return cat('[', join(rows), ']');
  }

  void add(const std::string& name, DType dtype, const Dims& shape, bool is_constant) {
    if (is_constant) {
      entries_.push_back(constant(name, cat(dtype), numbers(dtype, shape)));
    } else {
      inputs_ += cat(inputs_.empty() ? "" : " ", name, ' ', dtype, '[', join(shape, ","), ']');
    }
  }

  void add_operand(const std::string& name, const Dims& shape, const Dims& zero_shape,
                   const Dims& batch, bool is_weight) {
    const DType dtype = one_in(2) ? DType::U8 : DType::I8;
    add(name, dtype, joined(batch, shape), is_weight);
    add("z" + name, dtype, zero_shape, one_in(2));
    has_weight_ = is_weight;
  }

  std::mt19937_64 random_;
  std::string inputs_;
  Entries entries_;
  bool has_weight_ = false;
};

TEST_CASE("byte-dots keeps the bits of any centred product") {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    ByteGraphs graphs(seed);
    const Graph graph = seed % 2 == 0 ? graphs.matmul() : graphs.conv();
    const Graph result = assign_layouts(simplified_byte_dots(graph));
    const std::vector<Tensor> inputs = graphs.inputs_of(graph);
    CHECK(byte_dot_of(result) != nullptr);
    CHECK_EQ(first_difference(evaluate(result, inputs), evaluate(graph, inputs)), "");
  }
}

}  // namespace
}  // namespace detc::test
