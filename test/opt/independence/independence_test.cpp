#include "opt/independence/independence.h"

#include <doctest/doctest.h>

#include "common/graphs.h"
#include "support/text.h"

namespace detc::test {
namespace {

using Nodes = std::vector<std::string>;

std::optional<Dependence> dependence(std::string_view inputs, const Nodes& nodes,
                                     std::string_view outputs = "'y'") {
  std::string declared = graph_text(inputs, nodes, outputs);
  declared.insert(1, R"("dims": {"n": 1, "s": 1}, )");
  return find_dependence(graph_of(declared, {.ranges = {{"n", {1, 8}}, {"s", {1, 9}}}}), "n");
}

/// "true", "mixed by NODE" or "unproved at NODE", for the dimension n.
std::string verdict(std::string_view inputs, const Nodes& nodes, std::string_view outputs = "'y'") {
  const std::optional<Dependence> found = dependence(inputs, nodes, outputs);
  return found ? cat(found->is_mixing ? "mixed by " : "unproved at ", found->first.node) : "true";
}

std::string of_op(std::string_view op, std::string_view attributes,
                  std::string_view inputs = "'x'") {
  return verdict("x f32[n,s,4]", {node("y", op, inputs, attributes)});
}

TEST_CASE("an op along another axis keeps slices apart, and one along the dimension mixes them") {
  for (const std::string op : {"softmax", "cumsum", "argsort", "argmax"}) {
    CAPTURE(op);
    CHECK(of_op(op, "'axis': 1") == "true");
    CHECK(of_op(op, "'axis': 0") == "mixed by y");
  }
  for (const std::string op : {"mean", "var", "reduce_max", "reverse"}) {
    CAPTURE(op);
    CHECK(of_op(op, "'axes': [1, 2]") == "true");
    CHECK(of_op(op, "'axes': [0]") == "mixed by y");
  }
  CHECK(of_op("reduce_window", "'combine': 'max', 'window': [1, 1, 2]") == "true");
  CHECK(of_op("reduce_window", "'combine': 'max', 'window': [2, 1, 1]") == "mixed by y");
  CHECK(of_op("slice", "'start': [0, 0, 1], 'stop': ['n', 's', 3]") == "true");
  CHECK(of_op("slice", "'start': [0, 0, 0], 'stop': [1, 's', 4]") == "mixed by y");
  CHECK(of_op("pad", "'low': [0, 1, 0], 'high': [0, 1, 0]", "'x', 0") == "true");
  CHECK(of_op("pad", "'low': [1, 0, 0], 'high': [-1, 0, 0]", "'x', 0") == "mixed by y");
  CHECK(of_op("pad", "'low': [0, 0, 0], 'high': [1, 0, 0]", "'x', 0") == "unproved at y");
}

TEST_CASE("products keep the rows of their operands") {
  CHECK(verdict("x f32[n,s,4] w f32[4,5]", {node("y", "matmul", "'x', 'w'")}) == "true");
  CHECK(verdict("x f32[n,s,4] w f32[n,4,s]", {node("y", "matmul", "'x', 'w'")}) == "true");
  CHECK(verdict("x f32[4,n] w f32[n,4]", {node("y", "matmul", "'x', 'w'")}) == "mixed by y");
  CHECK(verdict("x f32[n,4] w f32[4,n]", {node("y", "matmul", "'x', 'w'")}) == "mixed by y");
  CHECK(verdict("x f32[n,4,s,9] w f32[6,2,3,3]",
                {node("y", "conv", "'x', 'w'",
                      "'groups': 2, 'strides': [2, 2], 'padding': [[1, 1], [1, 1]]")}) == "true");
  const Nodes attention = {node("y", "attention", "'q', 'k', 'k'", "'causal': true")};
  CHECK(verdict("q f32[n,4,s,8] k f32[n,2,s,8]", attention) == "true");
  CHECK(verdict("q f32[1,4,n,8] k f32[1,2,n,8]", attention) == "mixed by y");
  CHECK(verdict("q f32[1,4,n,8] k f32[1,2,s,8]", attention) == "unproved at y");
}

TEST_CASE("slices are followed through reshapes") {
  const auto through = [](std::string_view merged, std::string_view split) {
    return verdict("x f32[n,s,4]",
                   {node("a", "reshape", "'x'", cat("'shape': ", merged)), node("b", "exp", "'a'"),
                    node("y", "reshape", "'b'", cat("'shape': ", split))});
  };
  CHECK(through("['n*s', 4]", "['n', 's', 2, 2]") == "true");
  CHECK(through("[-1]", "['n*s', 4]") == "true");
  CHECK(through("['n*s', 4]", "['s', 'n', 4]") == "unproved at y");
  CHECK(verdict("x f32[s,n]", {node("y", "reshape", "'x'", "'shape': [-1]")}) == "unproved at y");
  CHECK(verdict("x f32[n,s]", {node("a", "reshape", "'x'", "'shape': [-1]"),
                               node("y", "cumsum", "'a'", "'axis': 0")}) == "mixed by y");
  CHECK(verdict("x f32[n,s] z f32[s,n]", {node("a", "reshape", "'x'", "'shape': [-1]"),
                                          node("b", "reshape", "'z'", "'shape': [-1]"),
                                          node("y", "add", "'a', 'b'")}) == "mixed by y");
}

TEST_CASE("a batch may be doubled and halved again") {
  const auto half_from = [](std::string_view start) {
    return verdict("x f32[n,4] z f32[n,4]",
                   {node("both", "concat", "'x', 'z'", "'axis': 0"),
                    node("y", "slice", "'both'",
                         cat("'start': ['", start, "', 0], 'stop': ['n + ", start, "', 4]"))});
  };
  CHECK(half_from("n") == "true");
  CHECK(half_from("n - 1") == "unproved at y");
}

TEST_CASE("a position or the count must not reach the data") {
  const auto plus_iota = [](int axis) {
    return verdict("x i32[n,s]", {node("i", "iota", "",
                                       cat("'dtype': 'i32', 'shape': ['n', 's'], 'axis': ", axis)),
                                  node("y", "add", "'x', 'i'")});
  };
  CHECK(plus_iota(1) == "true");
  CHECK(plus_iota(0) == "unproved at i");
  CHECK(verdict("x f32[n,s]", {node("y", "div", "'x', {'dim': 's'}")}) == "true");
  CHECK(verdict("x f32[n,s]", {node("y", "div", "'x', {'dim': 'n'}")}) == "mixed by y");
  CHECK(verdict("t f32[8,4]", {node("y", "slice", "'t'", "'start': [0, 0], 'stop': ['n', 4]")}) ==
        "unproved at y");
  CHECK(verdict("seed i64[n]", {node("y", "rng_bits", "'seed'", "'shape': ['s']")}) == "true");
  CHECK(verdict("seed i64[]", {node("y", "rng_bits", "'seed'", "'shape': ['n', 's']")}) ==
        "unproved at y");
}

TEST_CASE("an index may lead each slice to itself") {
  const auto flat_lookup = [](std::string_view stride, std::string_view width) {
    const std::string iota = cat("'dtype': 'i64', 'shape': ['n', '", width, "'], 'axis': ");
    return verdict(
        "x f32[n,s]",
        {node("row", "iota", "", iota + '0'), node("column", "iota", "", iota + '1'),
         node("start", "mul", cat("'row', {'dim': '", stride, "'}")),
         node("place", "add", "'start', 'column'"), node("flat", "reshape", "'x'", "'shape': [-1]"),
         node("y", "take", "'flat', 'place'")});
  };
  CHECK(flat_lookup("s", "s") == "true");
  CHECK(flat_lookup("s", "s + 1") == "unproved at y");
  CHECK(flat_lookup("s + 1", "s") == "unproved at y");

  const auto with_vectors = [](std::string_view order, const std::string& last) {
    return verdict("x f32[n,s] j i64[n,3,1] u f32[n,3]",
                   {node("i", "iota", "", "'dtype': 'i64', 'shape': ['n', 3, 1]"),
                    node("v", "concat", order, "'axis': 2"), last});
  };
  const std::string gather = node("y", "gather", "'x', 'v'",
                                  "'index_vector_dim': 2, 'slice_sizes': [1, 1], "
                                  "'collapsed_slice_dims': [0, 1], 'start_index_map': [0, 1]");
  const std::string scatter =
      node("y", "scatter", "'x', 'v', 'u'",
           "'index_vector_dim': 2, 'combine': 'add', 'inserted_window_dims': [0, 1], "
           "'scatter_dims_to_operand_dims': [0, 1]");
  for (const std::string& op : {gather, scatter}) {
    CHECK(with_vectors("'i', 'j'", op) == "true");
    CHECK(with_vectors("'j', 'i'", op) == "mixed by y");
    CHECK(with_vectors("'i', 'i'", op) == "unproved at i");
  }
}

TEST_CASE("a position that wraps around is no position") {
  const auto lookup = [](int64_t most) {
    const Graph graph = ranged_graph(
        {{"n", {1, most}}}, "x f32[n]",
        {node("i", "iota", "", "'dtype': 'i64', 'shape': ['n']"),
         node("narrow", "convert", "'i'", "'dtype': 'u8'"), node("y", "take", "'x', 'narrow'")});
    return find_dependence(graph, "n");
  };
  CHECK(!lookup(256));
  CHECK(lookup(257));
}

TEST_CASE("inputs and outputs need not have the dimension, and may not have it twice") {
  CHECK(verdict("x f32[n] step i32[]", {node("y", "add", "'step', 1")}, "'x', 'y'") == "true");
  CHECK(verdict("x f32[n]", {node("y", "sum", "'x'")}, "'x', 'y'") == "mixed by y");
  CHECK(verdict("x f32[n]", {node("unused", "sum", "'x'")}, "'x'") == "true");
  CHECK(verdict("x f32[n,n]", {node("y", "neg", "'x'")}) == "unproved at x");
  CHECK(verdict("x f32[n+s]", {node("y", "neg", "'x'")}) == "unproved at x");
  CHECK(verdict("x f32[n]", {node("y", "broadcast", "'x'", "'shape': ['n', 'n']")}) ==
        "mixed by y");
}

TEST_CASE("only a batch whose rows come out mixed deserves a warning") {
  const Nodes centre = {node("mean", "mean", "'x'", "'axes': [0]"),
                        node("y", "sub", "'x', 'mean'")};
  CHECK(dependence("x f32[n,4]", centre).value().mixes_batch.value().node == "mean");
  CHECK(!dependence("x f32[n,4]", centre, "'x', 'mean'").value().mixes_batch);
  CHECK(!dependence("x f32[4,n]", {node("y", "softmax", "'x'")}).value().mixes_batch);
  CHECK(!dependence("x f32[4,n] scale f32[n]", {node("y", "rms_norm", "'x', 'scale'")})
             .value()
             .mixes_batch);
  const Nodes neighbours = {node("sent", "take", "'x', 'edges'"),
                            node("y", "segment_sum", "'sent', 'edges'", "'num_segments': 'n'")};
  CHECK(!dependence("x f32[n,4] edges i32[s]", neighbours).value().mixes_batch);
  CHECK(dependence("x f32[n,4] edges i32[n]", neighbours).value().mixes_batch);
}

/// A scan over x[s,n,4], whose state h[n,4] starts as zeros. `step` makes "next" of "h" and "row".
Nodes recurrence(const Nodes& step) {
  return {node("zeros", "broadcast", "'zero'", "'shape': ['n', 4]"), constant("zero", "f32", "0"),
          function("step", "'h', 'row', 'w'", step, "'next', 'next'"),
          node("['y', 'all']", "scan", "'zeros', 'x', 'w'",
               "'body': 'step', 'carried': 1, 'scanned': 1")};
}

TEST_CASE("a loop keeps slices apart if each of its turns does") {
  const auto of_step = [](const std::string& use_of_h, std::string_view outputs = "'y', 'all'") {
    return verdict("x f32[s,n,4] w f32[4,4]",
                   recurrence({use_of_h, node("next", "add", "'a', 'row'")}), outputs);
  };
  CHECK(of_step(node("a", "matmul", "'h', 'w'")) == "true");
  // In turn 0 this reverses only zeros.
  CHECK(of_step(node("a", "reverse", "'h'", "'axes': [0]"), "'y'") == "mixed by y/a");
  CHECK(of_step(node("a", "reverse", "'h'", "'axes': [0]"), "'all'") == "mixed by y/a");
  CHECK(of_step(node("a", "iota", "", "'dtype': 'f32', 'shape': ['n', 4]")) == "unproved at y/a");
}

TEST_CASE("mixing is followed from one part of the state to the next") {
  const auto of_output = [](std::string_view output) {
    return verdict("x f32[n]",
                   {function("shift", "'a', 'b', 'c', 'd'", {node("m", "softmax", "'c'")},
                             "'b', 'c', 'm', 'd'"),
                    node("['y', 'second', 'third', 'apart']", "scan", "'x', 'x', 'x', 'x'",
                         "'body': 'shift', 'carried': 4, 'length': 's'")},
                   output);
  };
  CHECK(of_output("'y'") == "mixed by y/m");
  CHECK(of_output("'apart'") == "true");
}

TEST_CASE("positions may be carried through a loop, unless a turn changes them") {
  const auto moved_by = [](std::string_view amount) {
    return verdict("x f32[n]",
                   {node("i", "iota", "", "'dtype': 'i64', 'shape': ['n']"),
                    function("move", "'a'", {node("b", "add", cat("'a', ", amount))}, "'b'"),
                    node("j", "scan", "'i'", "'body': 'move', 'carried': 1, 'length': 's'"),
                    node("y", "take", "'x', 'j'")});
  };
  CHECK(moved_by("0") == "true");
  CHECK(moved_by("1") == "unproved at i");
}

TEST_CASE("a loop along the dimension mixes it, and deserves no warning") {
  const Nodes sums = {
      function("step", "'h', 'row'", {node("next", "add", "'h', 'row'")}, "'next', 'next'"),
      node("['last', 'y']", "scan", "'first', 'x'", "'body': 'step', 'carried': 1, 'scanned': 1")};
  CHECK(verdict("x f32[n,4] first f32[4]", sums) == "mixed by last");
  CHECK(!dependence("x f32[n,4] first f32[4]", sums).value().mixes_batch);
}

TEST_CASE("what decides on the slices, or on their number, is named") {
  const auto branch_on = [](const std::string& condition) {
    return verdict("x f32[n,s] k i64[]",
                   {node("total", "sum", "'x'"), condition,
                    function("twice", "'a'", {node("b", "concat", "'a', 'a'", "'axis': 1")}, "'b'"),
                    function("same", "'a'", {}, "'a'"),
                    node("y", "if", "'c', 'x'", "'then': 'twice', 'else': 'same'")});
  };
  CHECK(branch_on(node("c", "gt", "'k', 0")) == "true");
  CHECK(branch_on(node("c", "gt", "{'dim': 's', 'dtype': 'i64'}, 2")) == "true");
  CHECK(branch_on(node("c", "gt", "{'dim': 'n', 'dtype': 'i64'}, 2")) == "unproved at y");
  CHECK(branch_on(node("c", "gt", "'total', 0")) == "mixed by total");

  const auto repeat = [](const std::string& times) {
    return verdict("x f32[n] k i64[]", {times, node("m", "measure", "'times'", "'max': 9"),
                                        node("y", "broadcast", "'x'", "'shape': ['m', 'n']")});
  };
  CHECK(repeat(node("times", "abs", "'k'")) == "true");
  CHECK(repeat(node("times", "argmax", "'x'", "'axis': 0")) == "mixed by times");
  CHECK(repeat(node("times", "size", "", "'value': 'n'")) == "unproved at times");

  const Nodes until_small = {
      function("large", "'a'", {node("top", "reduce_max", "'a'"), node("c", "gt", "'top', 1")},
               "'c'"),
      function("halve", "'a'", {node("b", "mul", "'a', 0.5")}, "'b'"),
      node("y", "while", "'x'", "'condition': 'large', 'body': 'halve'")};
  CHECK(dependence("x f32[n]", until_small).value().mixes_batch.value().node == "y/before/top");
}

TEST_CASE("a condition that sees the slices only in later turns mixes them") {
  const Nodes nodes = {
      function("goes_on", "'a', 'total'", {node("c", "lt", "'total', 9")}, "'c'"),
      function("step", "'a', 'total'", {node("b", "add", "'a', 1"), node("sum", "sum", "'a'")},
               "'b', 'sum'"),
      node("['y', 'last']", "while", "'x', 'first'", "'condition': 'goes_on', 'body': 'step'")};
  CHECK(verdict("x f32[n] first f32[]", nodes) == "mixed by y/sum");
}

TEST_CASE("loops that nest deeply take no longer than their size") {
  constexpr int kDepth = 40;
  const auto loop = [](int level) {
    return node("['y', 'z']", "scan", "'x', 'u'",
                cat("'body': 'f", level, "', 'carried': 2, 'length': 2"));
  };
  Nodes entries = {function("f0", "'x', 'u'", {node("y", "softmax", "'x'")}, "'u', 'y'"),
                   loop(kDepth)};
  for (int level = 1; level <= kDepth; ++level) {
    entries.push_back(function(cat('f', level), "'x', 'u'", {loop(level - 1)}, "'z', 'y'"));
  }
  CHECK(verdict("x f32[n,2] u f32[n,2]", entries) == "true");
  CHECK(verdict("x f32[n] u f32[n]", entries).starts_with("mixed by y/y/"));
}

}  // namespace
}  // namespace detc::test
