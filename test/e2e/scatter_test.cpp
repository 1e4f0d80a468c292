#include <doctest/doctest.h>

#include <algorithm>

#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "opt/passes/scatter_expander.h"
#include "opt/pipeline.h"
#include "support/error.h"

namespace detc::test {
namespace {

const CompileOptions kPlain{.disabled_passes = {"scatter-expander"}};

/// Scatters "u" into "x" at "i", whose entries are drawn from [-1, `high`).
Graph scatter(const std::string& inputs, int64_t high, std::string_view combine,
              std::string_view numbers) {
  Graph graph = make_graph(inputs, {node("y", "scatter", "'x', 'i', 'u'",
                                         cat("'combine': '", combine, "', ", numbers))});
  graph.inputs[1].range = {is_signed(graph.inputs[1].type.dtype) ? -1.0L : 0.0L,
                           static_cast<long double>(high)};
  return graph;
}

Graph row_scatter(std::string_view dtype, int64_t slots, int64_t updates, int64_t columns,
                  std::string_view combine = "add") {
  return scatter(cat("x ", dtype, '[', slots, ',', columns, "] i i32[", updates, "] u ", dtype, '[',
                     updates, ',', columns, ']'),
                 slots + 1, combine,
                 "'update_window_dims': [1], 'inserted_window_dims': [0], "
                 "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1");
}

/// The ranges only steer the inputs that are drawn, and checking them would add launches.
Graph unchecked(Graph graph) {
  for (InputSpec& input : graph.inputs) input.range.reset();
  return graph;
}

/// Slot i gets exactly counts[i] updates, mixed with those of the others.
std::string disagreement_with_counts(const Dims& counts, int64_t columns,
                                     const CompileOptions& options = {}) {
  std::vector<double> ids;
  for (int64_t turn = 0; turn < std::ranges::max(counts); ++turn) {
    for (size_t slot = 0; slot < counts.size(); ++slot) {
      if (turn < counts[slot]) ids.push_back(double(slot));
    }
  }
  const Graph graph = row_scatter("f32", std::ssize(counts), std::ssize(ids), columns);
  std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
  inputs[1] = tensor_of(inputs[1].type(), ids);
  return disagreement(graph, inputs, options);
}

struct Form {
  std::string inputs;
  int64_t high;
  std::string numbers;
  /// The shapes of the RowScatter's operand and updates.
  Dims rows, updates;

  Graph graph(std::string_view combine = "add") const {
    return scatter(inputs, high, combine, numbers);
  }
};

std::vector<Form> forms() {
  return {
      {"x f32[9,8,6] i i64[300,2] u f32[300,2,6]",
       9,
       "'update_window_dims': [1, 2], 'inserted_window_dims': [0], "
       "'scatter_dims_to_operand_dims': [0, 1], 'index_vector_dim': 1",
       {1, 72, 6},
       {1, 600, 6}},
      {"x f32[7,9] i i8[2,400] u f32[3,400,4]",
       8,
       "'update_window_dims': [0, 2], 'scatter_dims_to_operand_dims': [1, 0], "
       "'index_vector_dim': 0",
       {1, 63, 1},
       {1, 4800, 1}},
      {"x f32[3,2] i u16[700,3] u f32[700,3]",
       3,
       "'inserted_window_dims': [1], 'scatter_dims_to_operand_dims': [1], 'index_vector_dim': 2, "
       "'input_batching_dims': [0], 'scatter_indices_batching_dims': [1]",
       {3, 2, 1},
       {3, 700, 1}},
      {"x f32[5,3] i i32[3,300] u f32[3,300]",
       6,
       "'inserted_window_dims': [0], 'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 2, "
       "'input_batching_dims': [1], 'scatter_indices_batching_dims': [0]",
       {1, 15, 1},
       {1, 900, 1}},
      {"x f32[4,10,3] i u64[300] u f32[4,300,3]",
       11,
       "'update_window_dims': [0, 2], 'inserted_window_dims': [1], "
       "'scatter_dims_to_operand_dims': [1], 'index_vector_dim': 1",
       {4, 10, 3},
       {4, 300, 3}},
      {"x f32[6,5] i i32[20] u f32[20,3]",
       7,
       "'update_window_dims': [1], 'inserted_window_dims': [0], "
       "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1",
       {1, 30, 1},
       {1, 60, 1}},
      {"x f32[5] i i32[600] u f32[600,5]",
       2,
       "'update_window_dims': [1], 'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1",
       {1, 1, 5},
       {1, 600, 5}},
  };
}

const Node& only(const Graph& graph, Op op) {
  REQUIRE(std::ranges::count(graph.nodes, op, &Node::op) == 1);
  return *std::ranges::find(graph.nodes, op, &Node::op);
}

Graph lowered(const Graph& graph, Device device, std::set<std::string> disabled = {}) {
  const Pipeline pipeline(std::move(disabled));
  return pipeline.lower(pipeline.optimize(graph), device).graph;
}

int64_t sorts_in(const Graph& graph) {
  return std::ranges::count(graph.nodes, Op::ArgSort, &Node::op);
}

TEST_CASE("the expander makes rows of every form of scatter, and keeps every bit") {
  for (const Form& form : forms()) {
    CAPTURE(form.inputs);
    const Graph graph = form.graph();
    const Graph expanded = sort_scatter_slots(expand_scatters(graph));
    const Node& rows = only(expanded, Op::RowScatter);
    CHECK(expanded.nodes[rows.operands[0]].type.shape == form.rows);
    CHECK(expanded.nodes[rows.operands[1]].type.shape == form.updates);
    const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
    CHECK(first_difference(evaluate(expanded, inputs), evaluate(graph, inputs)) == "");
  }
}

TEST_CASE("only a GPU sorts, once for all batches, and by the bits that slots have") {
  const Graph batched = forms()[2].graph(), shared = forms()[4].graph();
  CHECK(sorts_in(lowered(batched, Device::Cpu)) == 0);
  const Graph each = lowered(batched, Device::Gpu), once = lowered(shared, Device::Gpu);
  CHECK(only(each, Op::ArgSort).type.shape == Dims{3, 700});
  CHECK(only(each, Op::ArgSort).get<SortAttributes>().key_bits == 2);
  CHECK(only(once, Op::ArgSort).type.shape == Dims{300});
}

TEST_CASE("a GPU sorts only where the order of updates can show, or the operand is large") {
  const auto sorts = [](std::string_view dtype, std::string_view combine, int64_t slots = 400) {
    return sorts_in(lowered(row_scatter(dtype, slots, 600, 3, combine), Device::Gpu));
  };
  for (const char* combine : {"set", "min", "max"}) CHECK(sorts("f32", combine) == 0);
  CHECK(sorts("i8", "add") == 0);
  CHECK(sorts("i64", "add", 1 << 20) == 0);
  CHECK(sorts("f32", "add") == 1);
  CHECK(sorts("i32", "mul") == 1);
  CHECK(sorts("f32", "max", 1 << 20) == 1);
}

TEST_CASE("atomics combine hot cells, and more cells than a block's table has") {
  for (const char* combine : {"add", "min", "set"}) {
    CAPTURE(combine);
    CHECK(disagreement(row_scatter("i32", 1, 5000, 1, combine)) == "");
    CHECK(disagreement(row_scatter("i16", 9000, 6000, 2, combine)) == "");
  }
  CHECK(disagreement(row_scatter("f32", 3, 3000, 4, "min")) == "");
}

TEST_CASE("atomics work in place") {
  for (const auto& [dtype, combine] : {std::pair("f32", "set"), {"i32", "add"}, {"f16", "max"}}) {
    CAPTURE(combine);
    const std::string how = cat("'combine': '", combine,
                                "', 'update_window_dims': [1], 'inserted_window_dims': [0], "
                                "'scatter_dims_to_operand_dims': [0], 'index_vector_dim': 1");
    Graph graph = make_graph(
        cat("x ", dtype, "[700,8] i i32[600] u ", dtype, "[600,8] j i32[600]"),
        {node("s", "scatter", "'x', 'j', 'u'", how), node("y", "scatter", "'s', 'i', 'u'", how)});
    graph.inputs[1].range = graph.inputs[3].range = {-1, 701};
    const Pipeline pipeline({});
    CHECK(pipeline.lower(pipeline.optimize(graph), Device::Gpu).kernels.back().in_place);
    CHECK(disagreement(graph) == "");
  }
}

TEST_CASE("scatters with the same indices share a sort") {
  const Graph graph = make_graph("a f32[300,4] b f32[300] i i32[300]",
                                 {node("y", "segment_sum", "'a', 'i'", "'num_segments': 9"),
                                  node("z", "segment_sum", "'b', 'i'", "'num_segments': 9")},
                                 "'y', 'z'");
  CHECK(sorts_in(lowered(graph, Device::Gpu)) == 1);
  CHECK(disagreement(graph) == "");
}

TEST_CASE("known indices are sorted while compiling") {
  const Graph graph =
      make_graph("u f32[9000,2]", {node("n", "iota", "", "'dtype': 'i32', 'shape': [9000]"),
                                   node("i", "rem", "'n', 7"),
                                   node("y", "segment_sum", "'u', 'i'", "'num_segments': 6")});
  const Graph result = lowered(graph, Device::Gpu);
  CHECK(sorts_in(result) == 0);
  CHECK(result.nodes[only(result, Op::RowScatter).operands.at(3)].op == Op::Constant);
  CHECK(disagreement(graph) == "");
}

TEST_CASE("a scatter of few updates is one launch") {
  CHECK(CompiledGraph(unchecked(row_scatter("f32", 100, 255, 8))).plan().launches.size() == 1);
  CHECK(CompiledGraph(unchecked(row_scatter("f32", 1 << 20, 16, 64))).plan().launches.size() == 1);
}

TEST_CASE("every form of scatter compiles, with the expander and without") {
  CHECK(ops_of(lowered(unchecked(forms()[0].graph()), Device::Gpu, kPlain.disabled_passes))
            .ends_with(" scatter"));
  for (const Form& form : forms()) {
    CAPTURE(form.inputs);
    for (const char* combine : {"add", "set"}) {
      CHECK(disagreement(form.graph(combine)) == "");
      CHECK(disagreement(form.graph(combine), kPlain) == "");
    }
  }
}

TEST_CASE("a scatter takes every combiner and every kind of dtype") {
  for (const std::string dtype : {"bool", "i8", "u32", "i64", "f16", "bf16", "f32", "f64"}) {
    for (const std::string combine : {"set", "add", "mul", "min", "max"}) {
      if (dtype == "bool" && (combine == "add" || combine == "mul")) continue;
      CAPTURE(dtype);
      CAPTURE(combine);
      CHECK(disagreement(row_scatter(dtype, 400, 600, 3, combine)) == "");
    }
  }
  CHECK(disagreement(row_scatter("f16", 2, 1500, 1)) == "");
  CHECK(disagreement(row_scatter("f16", 2, 1500, 1), kPlain) == "");
  CHECK(disagreement(row_scatter("f64", 2, 1500, 1, "mul")) == "");
}

TEST_CASE("a hot slot is chained in runs, on as many levels as it takes") {
  const Dims around_runs = {254, 255, 256, 0, 257, 1, 511, 512, 255, 255, 1000, 3};
  for (const int64_t columns : {1, 5, 40}) {
    CAPTURE(columns);
    CHECK(disagreement_with_counts(around_runs, columns) == "");
  }
  CHECK(disagreement_with_counts(around_runs, 2, kPlain) == "");
  CHECK(disagreement_with_counts({300, 65'535, 65'536, 0, 131'400}, 1) == "");
}

TEST_CASE("rows of any length are scattered in parallel") {
  CHECK(disagreement(row_scatter("f32", 1, 700, 128)) == "");
  CHECK(disagreement(row_scatter("f32", 301, 5000, 67)) == "");
  CHECK(disagreement(row_scatter("bf16", 600, 300, 1024)) == "");
  CHECK(disagreement(row_scatter("i16", 600, 2500, 100, "max")) == "");
  CHECK(disagreement(row_scatter("f32", 150'000, 20'000, 1)) == "");
}

TEST_CASE("producers are fused into a scatter") {
  Graph graph = make_graph("h f32[40,24] from i32[900] to i32[900]",
                           {node("m", "take", "'h', 'from'"), node("e", "exp", "'m'"),
                            node("y", "segment_sum", "'e', 'to'", "'num_segments': 40")});
  CHECK(CompiledGraph(graph, {.targets = {"x86-64-v3"}}).plan("x86-64-v3").launches.size() == 1);
  graph.inputs[1].range = graph.inputs[2].range = {0, 40};
  CHECK(disagreement(graph) == "");
}

TEST_CASE("a scatter may have more than 2^31 slots, but a GPU sorts no more updates") {
  const int64_t many = (int64_t{1} << 31) + 5;
  const Graph wide = lowered(row_scatter("u8", many, 1000, 1, "mul"), Device::Gpu);
  CHECK(wide.nodes[only(wide, Op::RowScatter).operands[2]].type.dtype == DType::U64);
  CHECK_NOTHROW(CompiledGraph(row_scatter("f16", many, 1000, 1)));
  CHECK_NOTHROW(CompiledGraph(row_scatter("f16", 10, many, 1), {.targets = {"host"}}));
  CHECK_THROWS_WITH_AS(lowered(row_scatter("f16", 10, many, 1), Device::Gpu),
                       doctest::Contains("too large for a GPU"), Error);
}

}  // namespace
}  // namespace detc::test
