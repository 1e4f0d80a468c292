#include <doctest/doctest.h>

#include <detc.hpp>

#include "e2e/same_bits.h"
#include "support/text.h"

namespace detc::test {
namespace {

Graph lookup(int64_t count) {
  Graph graph = make_graph(
      cat("table f32[5,2] ids i64[", count, "] on bool[] kind u8[2]"),
      {node("places", "check_range", "'ids', 'on'", "'low': -5, 'high': 5, 'label': 'lookup'"),
       node("y", "take", "'table', 'places'")});
  graph.inputs[3].range = {1, 3};
  return graph;
}

std::vector<Tensor> inputs_of(const Graph& graph, double last_id, double on, double kind) {
  std::vector<double> ids(graph.inputs[1].type.elements(), -5);
  ids.back() = last_id;
  return {seeded_tensor(graph.inputs[0].type, 1), tensor_of(graph.inputs[1].type, ids),
          tensor_of(graph.inputs[2].type, {on}), tensor_of(graph.inputs[3].type, {2, kind})};
}

TEST_CASE("a value out of range fails the run on every target") {
  for (const int64_t count : {1, 37, 40'000}) {
    for (const std::set<std::string>& disabled : {std::set<std::string>{}, {"fusion"}}) {
      const Graph graph = lookup(count);
      const CompiledGraph compiled(graph, {.disabled_passes = disabled});
      for (const auto& [target, plan] : compiled.variant().targets) {
        INFO(target, " with ", count);
        CHECK_THROWS_WITH_AS(compiled.run(target, inputs_of(graph, 999999, 1, 1)),
                             doctest::Contains(R"(the node "lookup" got the value 999999)"),
                             RuntimeError);
        CHECK_THROWS_WITH_AS(compiled.run(target, inputs_of(graph, -6, 1, 0)),
                             doctest::Contains(R"(the input "kind" got the value 0)"),
                             RuntimeError);
      }
    }
  }
}

TEST_CASE("values in range, or left out, change no bit") {
  const Graph graph = lookup(37);
  CHECK_EQ(disagreement(graph, inputs_of(graph, 4, 1, 1)), "");
  CHECK_EQ(disagreement(graph, inputs_of(graph, 999999, 0, 2)), "");
}

TEST_CASE("the checks of two lookups cost a GPU one launch") {
  const auto launches = [](std::optional<ValueRange> range) {
    Graph graph = make_graph("table f32[5,2] words i64[37] kinds i64[37]",
                             {node("a", "take", "'table', 'words'"),
                              node("b", "take", "'table', 'kinds'"), node("y", "add", "'a', 'b'")});
    graph.inputs[1].range = graph.inputs[2].range = range;
    return CompiledGraph(graph).plan().launches.size();
  };
  CHECK_EQ(launches(ValueRange{0, 5}), launches({}) + 1);
}

}  // namespace
}  // namespace detc::test
