#include "opt/passes/layout.h"

#include <doctest/doctest.h>

#include "e2e/same_bits.h"
#include "opt/passes/simplify.h"
#include "support/text.h"

namespace detc::test {
namespace {

using Entries = std::vector<std::string>;

constexpr const char* kSamePadding = "'padding': [[1, 1], [1, 1]]";

/// `middle` makes "m" of the convolution "c", and a second convolution reads that.
Graph between_convolutions(Entries middle, int channels = 8) {
  middle.push_back(node("c", "conv", "'x', 'v'", kSamePadding));
  middle.push_back(node("y", "conv", "'m', 'w'"));
  return make_graph(cat("x f32[2,3,6,6] v f32[8,3,3,3] b f32[8,1,1] d f32[8,1,3,3] g f32[8,4,1,1] "
                        "r f32[2,8,6,6] w f32[5,",
                        channels, ",1,1]"),
                    middle);
}

/// The kinds of its CPU kernels, once every target is seen to keep every bit.
std::string kernels_of(const Graph& graph, CompileOptions options = {}) {
  CHECK(disagreement(graph, seeded_inputs(graph, 1, Values::Ordinary), options) == "");
  options.targets = {"x86-64-v3"};
  const CompiledGraph compiled(graph, options);
  std::vector<std::string> kinds;
  for (const Launch& launch : compiled.plan("x86-64-v3").launches) {
    kinds.insert(kinds.end(), launch.kernel.substr(0, launch.kernel.rfind('_')));
  }
  // Not the copies into and out of the graph's own layout.
  return join(std::span(kinds).subspan(1, kinds.size() - 2), " ");
}

bool changes(const Graph& graph) {
  const Graph simple = simplify(graph);
  return ops_of(assign_layouts(simple)) != ops_of(simple);
}

TEST_CASE("channels stay innermost between convolutions") {
  const Graph graph =
      between_convolutions({node("s", "add", "'c', 'b'"), node("m", "relu", "'s'")});
  CHECK(kernels_of(graph) == "dot dot");
  CHECK(kernels_of(graph, {.disabled_passes = {"layout"}}) != "dot dot");
  CHECK(disagreement(graph) == "");
}

TEST_CASE("layouts pass through pooling, reductions, concats and slices") {
  CHECK(kernels_of(between_convolutions(
            {node("m", "reduce_window", "'c'",
                  "'combine': 'add', 'window': [1, 1, 3, 2], 'strides': [1, 1, 2, 1], "
                  "'padding': [[0, 0], [0, 0], [1, 1], [0, 1]]")})) == "dot columns dot");
  CHECK(
      kernels_of(between_convolutions({node("a", "mean", "'c'", "'axes': [2, 3], 'keepdims': true"),
                                       node("m", "mul", "'c', 'a'")})) == "dot columns loop dot");
  CHECK(kernels_of(between_convolutions(
            {node("s", "slice", "'c'", "'start': [0, 1, 0, 0], 'stop': [2, 7, 6, 6]"),
             node("j", "concat", "'c', 's'", "'axis': 1"), node("m", "tanh", "'j'")},
            14)) == "dot loop dot");
}

TEST_CASE("a depthwise convolution is a loop, and a grouped one stays a dot") {
  CHECK(kernels_of(between_convolutions({node(
            "m", "conv", "'c', 'd'", cat("'groups': 8, ", kSamePadding))})) == "dot loop dot");
  CHECK(kernels_of(between_convolutions({node("h", "conv", "'c', 'g'", "'groups': 2"),
                                         node("m", "tanh", "'h'")})) == "dot dot loop dot");
  for (const char* dtype : {"f32", "bf16", "f64", "i32"}) {
    CHECK(disagreement(make_graph(
              cat("x ", dtype, "[2,9,7,20] w ", dtype, "[9,1,2,3]"),
              {node("y", "conv", "'x', 'w'", cat("'groups': 9, ", kSamePadding))})) == "");
  }
}

/// "NAME" is a convolution of bytes around a zero point, requantised to bytes.
void add_quantized_conv(Entries& nodes, std::string_view name, std::string_view x,
                        std::string_view w, std::string_view attributes) {
  const auto step = [&](std::string_view result, std::string_view op, std::string_view operand,
                        std::string_view more, std::string_view fields = {}) {
    nodes.push_back(node(cat(name, result), op, cat('\'', operand, '\'', more), fields));
    return cat(name, result);
  };
  const std::string weight = step(".w", "convert", w, "", "'dtype': 'i32'");
  std::string value = step(".wide", "convert", x, "", "'dtype': 'i32'");
  value = step(".centred", "sub", value, ", 3");
  value = step(".sums", "conv", value, cat(", '", weight, '\''), attributes);
  value = step(".real", "convert", value, "", "'dtype': 'f32'");
  value = step(".scaled", "mul", value, ", 0.37");
  value = step(".whole", "round", value, "");
  step("", "convert", value, "", "'dtype': 'u8'");
}

TEST_CASE("bytes stay bytes, with channels innermost, between quantised convolutions") {
  Entries nodes;
  add_quantized_conv(nodes, "a", "x", "v", kSamePadding);
  nodes.push_back(node("p", "reduce_window", "'a'", "'combine': 'max', 'window': [1, 1, 2, 2]"));
  add_quantized_conv(nodes, "b", "p", "d", cat("'groups': 16, ", kSamePadding));
  add_quantized_conv(nodes, "y", "b", "g", "'groups': 2, 'strides': [2, 1]");
  const Graph graph =
      make_graph("x u8[2,3,7,6] v i8[16,3,3,3] d i8[16,1,3,3] g u8[6,8,2,1]", nodes);
  const std::string kernels = kernels_of(graph);
  CAPTURE(kernels);
  CHECK(kernels.find("byte_dot columns loop") != std::string::npos);
  CHECK(kernels.find("transpose") == std::string::npos);
}

TEST_CASE("a transpose stays where moving it would change an order of addition, or gain nothing") {
  const auto after_dot = [](const std::string& last) {
    return make_graph(
        "a f32[5,7] b f32[7,6] r f32[6,5]",
        {node("p", "matmul", "'a', 'b'"), node("t", "transpose", "'p'", "'perm': [1, 0]"), last});
  };
  CHECK(changes(after_dot(node("y", "exp", "'t'"))));
  CHECK(changes(after_dot(node("y", "sum", "'t'", "'axes': [0]"))));
  CHECK(changes(after_dot(node("y", "reduce_max", "'t'"))));
  CHECK_FALSE(changes(after_dot(node("y", "sum", "'t'"))));
  CHECK_FALSE(changes(after_dot(node("y", "add", "'t', 'r'"))));
  CHECK_FALSE(changes(make_graph("a f32[5,7] b f32[5,6]",
                                 {node("t", "transpose", "'a'", "'perm': [1, 0]"),
                                  node("e", "exp", "'t'"), node("y", "matmul", "'e', 'b'")})));
}

TEST_CASE("a scale after any chain of views joins the dot's epilogue") {
  const Graph graph = make_graph(
      "x f32[2,5,8] w f32[8,12] q f32[2,3,5,4]",
      {node("p", "matmul", "'x', 'w'"), node("h", "reshape", "'p'", "'shape': [2, 5, 3, 4]"),
       node("t", "transpose", "'h'", "'perm': [0, 2, 1, 3]"),
       node("f", "reshape", "'t'", "'shape': [6, 5, 4]"),
       node("u", "transpose", "'f'", "'perm': [0, 2, 1]"),
       node("k", "reshape", "'u'", "'shape': [2, 3, 4, 5]"), node("s", "mul", "'k', 0.3"),
       node("y", "matmul", "'q', 's'")});
  CHECK(CompiledGraph(graph).plan().launches.size() == 2);
  CHECK(disagreement(graph) == "");
}

TEST_CASE("every reshape of a transposed product keeps its bits") {
  for (const char* perm : {"[0, 2, 1, 3]", "[3, 1, 2, 0]", "[2, 3, 0, 1]"}) {
    Entries nodes = {node("p", "matmul", "'a', 'b'"),
                     node("t", "transpose", "'p'", cat("'perm': ", perm))};
    std::vector<std::string> outputs;
    for (const char* shape :
         {"[48]", "[2, 24]", "[4, 12]", "[3, 1, 16]", "[2, 2, 2, 6]", "[6, 2, 4]", "[8, 3, 2]"}) {
      const std::string name = cat('y', outputs.size());
      nodes.push_back(node(name + 'r', "reshape", "'t'", cat("'shape': ", shape)));
      nodes.push_back(node(name, "exp", cat('\'', name, "r'")));
      outputs.insert(outputs.end(), cat('\'', name, '\''));
    }
    CAPTURE(perm);
    CHECK(disagreement(make_graph("a f32[2,1,4,3] b f32[3,6]", nodes, join(outputs))) == "");
  }
}

}  // namespace
}  // namespace detc::test
