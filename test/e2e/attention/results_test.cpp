#include <doctest/doctest.h>

#include "e2e/attention/problem.h"
#include "frontend/interpreter/interpreter.h"
#include "opt/passes/attention_results.h"

namespace detc::test {
namespace {

/// The ops that the pass leaves, if it keeps every bit.
std::string folded(std::vector<std::string> nodes, const std::string& outputs = "'y'") {
  const Problem problem{2, 2, 2, 2, 5, 3, 4};
  nodes.push_back(problem.attention("a"));
  const Graph graph = make_graph(problem.inputs(), nodes, outputs),
              after = fold_attention_results(graph);
  const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
  CHECK(first_difference(evaluate(after, inputs), evaluate(graph, inputs)) == "");
  return ops_of(after);
}

std::string transpose(const std::string& name, const std::string& x, const std::string& perm) {
  return node(name, "transpose", x, cat("'perm': ", perm));
}

TEST_CASE("an attention takes over the transposes and the rounding of its only reader") {
  CHECK(
      folded({transpose("t", "'a'", "[0, 2, 1, 3]"), node("h", "convert", "'t'", "'dtype': 'f16'"),
              transpose("y", "'h'", "[1, 0, 2, 3]")}) == "attention");
}

TEST_CASE("it leaves alone what it cannot store directly, and a result with another reader") {
  CHECK(folded({transpose("y", "'a'", "[0, 1, 3, 2]")}) == "attention transpose");
  CHECK(folded({transpose("y", "'a'", "[0, 2, 1, 3]")}, "'y', 'a'") == "attention transpose");
  CHECK(folded({node("r", "reshape", "'a'", "'shape': [4, 2, 1, 4]"),
                transpose("y", "'r'", "[1, 0, 2, 3]")}) == "attention transpose");
  CHECK(folded({node("h", "convert", "'a'", "'dtype': 'bf16'"),
                node("y", "convert", "'h'", "'dtype': 'f16'")}) == "attention convert");
}

}  // namespace
}  // namespace detc::test
