#include <doctest/doctest.h>

#include <algorithm>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "opt/passes/common_subexpressions.h"
#include "opt/passes/dense_indices.h"
#include "opt/passes/fold_constants.h"
#include "opt/passes/simplify.h"
#include "opt/rewrite/dead_code.h"
#include "opt/rewrite/rewrite.h"
#include "support/text.h"

namespace detc::test {
namespace {

using Pass = Graph (*)(const Graph&);
using Entries = std::vector<std::string>;

/// The ops left by `pass`, once it is seen to keep every bit.
std::string after(Pass pass, const Graph& graph) {
  const Graph result = pass(graph);
  INFO(to_string(graph), "became\n", to_string(result));
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const std::vector<Tensor> inputs = seeded_inputs(graph, seed);
    CHECK_EQ(first_difference(evaluate(result, inputs), evaluate(graph, inputs)), "");
  }
  return ops_of(result);
}

std::string after(Pass pass, std::string_view inputs, const Entries& entries) {
  return after(pass, make_graph(inputs, entries));
}

std::string with_literal(std::string_view dtype, std::string_view op, std::string_view literal) {
  return after(simplify, cat("x ", dtype, "[64]"), {node("y", op, cat("'x', ", literal))});
}

std::string converted(std::string_view from, std::string_view middle, std::string_view to) {
  return after(simplify, cat("x ", from, "[64]"),
               {node("m", "convert", "'x'", cat("'dtype': '", middle, '\'')),
                node("y", "convert", "'m'", cat("'dtype': '", to, '\''))});
}

/// The same op twice in a row.
std::string twice(std::string_view op, std::string_view first, std::string_view second) {
  return after(simplify, "x f32[4,5,6]",
               {node("m", op, "'x'", first), node("y", op, "'m'", second)});
}

TEST_CASE("simplify drops neutral operands, and still makes NaNs canonical") {
  CHECK_EQ(with_literal("f32", "mul", "1"), "convert");
  CHECK_EQ(with_literal("f16", "add", "-0.0"), "convert");
  CHECK_EQ(with_literal("f32", "sub", "0"), "convert");
  CHECK_EQ(with_literal("f64", "maximum", "{'value': '-inf'}"), "convert");
  CHECK_EQ(with_literal("i32", "add", "0"), "");
  CHECK_EQ(with_literal("u8", "and", "255"), "");
  CHECK_EQ(with_literal("i32", "mul", "0"), "");
  CHECK_EQ(after(simplify, "x f32[64]", {node("e", "exp", "'x'"), node("y", "mul", "1, 'e'")}),
           "exp");
  CHECK_EQ(after(simplify, "x f32[64]", {node("m", "mul", "'x', 1"), node("y", "exp", "'m'")}),
           "exp");
}

TEST_CASE("simplify leaves what would change a bit") {
  CHECK_EQ(with_literal("f32", "add", "0"), "add");
  CHECK_EQ(with_literal("f32", "sub", "-0.0"), "sub");
  CHECK_EQ(with_literal("f32", "mul", "0"), "mul");
  CHECK_EQ(with_literal("f32", "div", "3"), "div");
  CHECK_EQ(with_literal("f16", "div", "9.5367431640625e-7"), "div");
  CHECK_EQ(with_literal("i32", "div", "4"), "div");
  CHECK_EQ(with_literal("f32", "pow", "4"), "pow");
  CHECK_EQ(after(simplify, "x f32[64]", {node("y", "sub", "0, 'x'")}), "sub");
}

TEST_CASE("simplify turns exact divisions and small powers into multiplies") {
  CHECK_EQ(with_literal("f32", "div", "-8"), "mul");
  CHECK_EQ(with_literal("f32", "div", "1.7014118346046923e38"), "mul");
  CHECK_EQ(with_literal("f64", "pow", "2"), "mul");
  CHECK_EQ(with_literal("i8", "pow", "3"), "mul mul");
  CHECK_EQ(with_literal("bf16", "pow", "3"), "convert mul mul convert");
}

TEST_CASE("simplify merges converts only past a lossless one") {
  CHECK_EQ(converted("i8", "i32", "i8"), "");
  CHECK_EQ(converted("f16", "f32", "f64"), "convert");
  CHECK_EQ(converted("f32", "f16", "f32"), "convert convert");
  CHECK_EQ(converted("i16", "f32", "i8"), "convert convert");
  CHECK_EQ(converted("i8", "u16", "i64"), "convert convert");
  for (DType from : kDTypes) {
    for (DType middle : kDTypes) {
      for (DType to : kDTypes) converted(to_string(from), to_string(middle), to_string(to));
    }
  }
}

TEST_CASE("simplify merges and cancels views") {
  CHECK_EQ(twice("transpose", "'perm': [1, 2, 0]", "'perm': [2, 0, 1]"), "");
  CHECK_EQ(twice("transpose", "'perm': [1, 2, 0]", "'perm': [0, 2, 1]"), "transpose");
  CHECK_EQ(twice("reshape", "'shape': [-1]", "'shape': [4, 5, 6]"), "");
  CHECK_EQ(twice("reverse", "'axes': [0, 1]", "'axes': [1, 2]"), "reverse");
  CHECK_EQ(
      twice("broadcast", "'shape': [4, 2, 5, 6], 'dims': [0, 2, 3]", "'shape': [3, 4, 2, 5, 6]"),
      "broadcast");
  CHECK_EQ(twice("slice", "'start': [1, 0, 1], 'stop': [4, 5, 6], 'step': [1, 2, 2]",
                 "'start': [1, 0, 1], 'stop': [3, 3, 3], 'step': [1, 2, 1]"),
           "slice");
  CHECK_EQ(twice("neg", "", ""), "convert");
  CHECK_EQ(after(simplify, "x f32[1,4,3]", {node("y", "transpose", "'x'", "'perm': [1, 0, 2]")}),
           "reshape");
}

TEST_CASE("simplify takes a slice from the one part that holds it") {
  const auto sliced = [](std::string_view range) {
    return after(simplify, "a f32[3] b f32[4]",
                 {node("c", "concat", "'a', 'b'", "'axis': 0"), node("y", "slice", "'c'", range)});
  };
  CHECK_EQ(sliced("'start': [3], 'stop': [7]"), "");
  CHECK_EQ(sliced("'start': [4], 'stop': [6]"), "slice");
  CHECK_EQ(sliced("'start': [2], 'stop': [4]"), "concat slice");
}

TEST_CASE("simplify computes before it broadcasts") {
  const std::string wide = node("w", "broadcast", "'x'", "'shape': [5, 3, 4]");
  CHECK_EQ(after(simplify, "x f32[4]", {wide, node("e", "exp", "'w'"), node("y", "add", "'e', 2")}),
           "exp add broadcast");
  CHECK_EQ(after(simplify, "x f32[4] z f32[5,3,4]", {wide, node("y", "add", "'w', 'z'")}),
           "broadcast add");
  CHECK_EQ(after(simplify, "x f32[3,4]",
                 {node("s", "sum", "'x'", "'axes': [1], 'keepdims': true"),
                  node("y", "sub", "'x', 's'")}),
           "reduce broadcast sub");
}

TEST_CASE("fold_constants computes what depends on no input") {
  CHECK_EQ(after(fold_constants, "x f32[2]",
                 {constant("c", "f32", "[3, 8]"), node("a", "add", "'c', 1"),
                  node("s", "sqrt", "'a'"), node("y", "mul", "'x', 's'")}),
           "mul");
  CHECK_EQ(
      after(fold_constants, "",
            {node("i", "iota", "", "'dtype': 'f32', 'shape': [10000]"), node("y", "sum", "'i'")}),
      "");
}

TEST_CASE("fold_constants does not grow the data") {
  const std::string iota = node("i", "iota", "", "'dtype': 'f32', 'shape': [100, 100]");
  CHECK_EQ(after(fold_constants, "", {iota, node("y", "neg", "'i'")}), "iota neg");
  const auto on_weights = [](const std::function<Value(Value)>& build) {
    Builder builder;
    builder.output("y", build(builder.constant(seeded_tensor({DType::F16, {128, 128}}, 1))));
    return after(fold_constants, std::move(builder).finish());
  };
  CHECK_EQ(on_weights([](Value w) { return transpose(w, {1, 0}); }), "transpose");
  CHECK_EQ(on_weights(widened), "convert");
  CHECK_EQ(on_weights([](Value w) { return reshape(w, {1, 128, 128}); }), "");
  CHECK_EQ(on_weights([](Value w) { return elementwise(Op::Neg, {transpose(w, {1, 0})}); }), "");
}

TEST_CASE("fold_constants leaves work that would take too long") {
  const Graph graph = make_graph(
      "", {node("i", "iota", "", "'dtype': 'f32', 'shape': [1e10]"), node("y", "sum", "'i'")});
  CHECK_EQ(ops_of(fold_constants(graph)), "iota reduce");
}

TEST_CASE("equal nodes merge, with their names") {
  const Graph graph = make_graph(
      "a f32[4]",
      {node("p", "add", "'a', 2"), node("q", "add", "2, 'a'"), node("y", "mul", "'p', 'q'")});
  CHECK_EQ(after(eliminate_common_subexpressions, graph), "add mul");
  const Graph merged = eliminate_common_subexpressions(graph);
  CHECK_EQ(join(std::ranges::find(merged.nodes, Op::Add, &Node::op)->names), "p, q");
}

TEST_CASE("nodes that differ in an operand, a bit or an attribute stay apart") {
  const auto both = [](const std::string& p, const std::string& q) {
    return after(eliminate_common_subexpressions, "a f32[4,4] b f32[4,4]",
                 {p, q, node("y", "mul", "'p', 'q'")});
  };
  CHECK_EQ(both(node("p", "sub", "'a', 'b'"), node("q", "sub", "'b', 'a'")), "sub sub mul");
  CHECK_EQ(both(node("p", "add", "'a', 0"), node("q", "add", "'a', -0.0")), "add add mul");
  CHECK_EQ(both(node("p", "sum", "'a'", "'axes': [0]"), node("q", "sum", "'a'", "'axes': [1]")),
           "reduce reduce mul");
}

TEST_CASE("dead code goes, and the inputs stay listed") {
  const Graph graph = eliminate_dead_code(make_graph(
      "unused f32[2] x f32[2]", {node("a", "exp", "'unused'"), node("y", "neg", "'x'")}));
  CHECK_EQ(to_string(graph),
           "%0 = f32[2] input index=1  # \"x\"\n%1 = f32[2] neg(%0)  # \"y\"\noutput \"y\" = %1\n");
  CHECK_EQ(graph.inputs.size(), 2);
  CHECK_EQ(to_string(eliminate_dead_code(graph)), to_string(graph));
}

std::string taken(std::string_view indices, std::string_view axis = "0") {
  return after(
      expand_dense_indices, "x f32[8,8]",
      {constant("i", "i32", indices), node("y", "take", "'x', 'i'", cat("'axis': ", axis))});
}

/// Scatters rows into 8 of them.
std::string scattered(std::string_view indices, std::string_view combine,
                      std::string_view dtype = "f32") {
  const int64_t count = std::ranges::count(indices, ',') + 1;
  return after(expand_dense_indices, cat("x ", dtype, "[8,3] u ", dtype, '[', count, ",3]"),
               {constant("i", "i32", indices),
                node("y", "scatter", "'x', 'i', 'u'",
                     cat("'combine': '", combine,
                         "', 'update_window_dims': [1], 'inserted_window_dims': [0], "
                         "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1"))});
}

TEST_CASE("a gather of dense indices is a slice") {
  CHECK_EQ(taken("[0, 1, 2, 3, 4, 5, 6, 7]"), "");
  CHECK_EQ(taken("[2, 3, 4]"), "slice");
  CHECK_EQ(taken("[1, 4, 7]", "1"), "slice");
  CHECK_EQ(taken("[-2, -1]"), "slice");
  CHECK_EQ(taken("5"), "slice reshape");
  CHECK_EQ(taken("[[1, 2, 3], [4, 5, 6]]"), "slice reshape");
  CHECK_EQ(taken("[[0, 2], [1, 3]]"), "slice reshape transpose");
  CHECK_EQ(after(expand_dense_indices, "x f32[8]",
                 {node("i", "iota", "", "'dtype': 'i64', 'shape': [3]"),
                  node("j", "fma", "'i', 2, 1"), node("y", "take", "'x', 'j'")}),
           "slice");
  CHECK_EQ(after(expand_dense_indices, "x f32[8,8]",
                 {node("y", "dynamic_slice", "'x', 1, 2", "'sizes': [3, 3]")}),
           "slice");
}

TEST_CASE("a scatter of dense indices is elementwise, or updates a slice") {
  CHECK_EQ(scattered("[0, 1, 2, 3, 4, 5, 6, 7]", "set"), "");
  CHECK_EQ(scattered("[0, 1, 2, 3, 4, 5, 6, 7]", "add", "f16"), "add");
  CHECK_EQ(scattered("[2, 3, 4]", "set"), "dynamic_update_slice");
  CHECK_EQ(scattered("[2, 3, 4]", "max"), "slice maximum dynamic_update_slice");
  CHECK_EQ(scattered("[1, 3, 5]", "mul"), "slice mul pad pad slice select dynamic_update_slice");
}

TEST_CASE("a repeat, a gap or an overhang takes the general path") {
  for (const char* indices :
       {"[1, 1, 2]", "[3, 3, 3]", "[0, 1, 3]", "[6, 7, 8]", "[2, 1, 0]", "[-1, 0, 1]"}) {
    CHECK(taken(indices).ends_with("gather"));
    CHECK_EQ(scattered(indices, "add"), "scatter");
  }
  CHECK(taken("[[0, 1], [1, 2]]").ends_with("gather"));
  CHECK(taken("[[0, 1], [3, 4]]").ends_with("gather"));
  CHECK(after(expand_dense_indices, "x f32[8] i i32[3]", {node("y", "take", "'x', 'i'")})
            .ends_with("gather"));
}

TEST_CASE("windows are dense only where they tile") {
  const auto windows = [](std::string_view indices) {
    return after(expand_dense_indices, "x f32[9] u f32[2,3]",
                 {constant("i", "u8", indices),
                  node("y", "scatter", "'x', 'i', 'u'",
                       "'combine': 'set', 'update_window_dims': [0], "
                       "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1")});
  };
  CHECK_EQ(windows("[1, 3, 5]"), "transpose reshape dynamic_update_slice");
  CHECK_EQ(windows("[1, 2, 3]"), "scatter");
  CHECK_EQ(windows("[0, 3, 6]"), "scatter");
  CHECK_EQ(windows("[4, 6, 8]"), "scatter");
}

constexpr Pass kPasses[] = {simplify, fold_constants, expand_dense_indices,
                            eliminate_common_subexpressions, eliminate_dead_code};

Graph all_passes(const Graph& graph) {
  Graph result = graph;
  for (Pass pass : kPasses) result = pass(result);
  return simplify(result);
}

TEST_CASE("every pass keeps the bits of random graphs") {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    const Graph graph = random_graph(seed);
    const std::vector<Tensor> inputs = seeded_inputs(graph, seed);
    const std::vector<Tensor> wanted = evaluate(graph, inputs);
    for (Pass pass : kPasses) CHECK_EQ(first_difference(evaluate(pass(graph), inputs), wanted), "");
    CHECK_EQ(first_difference(evaluate(all_passes(graph), inputs), wanted), "");
  }
}

TEST_CASE("a chain of 100,000 nodes goes through every pass") {
  Builder builder;
  Value x = builder.input({"x", {DType::I32, {2}}});
  for (int i = 0; i < 100'000; ++i) {
    builder.set_names({cat('n', i)});
    x = elementwise(Op::Not, {x});
  }
  builder.output("y", x);
  const Graph graph = std::move(builder).finish();
  for (Pass pass : kPasses) CHECK_EQ(pass(graph).nodes.size(), pass == simplify ? 1 : 100'001);
}

}  // namespace
}  // namespace detc::test
