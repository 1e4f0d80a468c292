#include "opt/pipeline.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "common/aborts.h"
#include "common/tensors.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/builder.h"
#include "opt/before_after.h"
#include "opt/fusion/verify_program.h"
#include "opt/passes/common_subexpressions.h"
#include "opt/passes/dense_indices.h"
#include "opt/passes/fold_constants.h"
#include "opt/passes/simplify.h"
#include "opt/rewrite/dead_code.h"
#include "support/error.h"

namespace detc::test {
namespace {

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

TEST_CASE("every stage of random graphs is valid, whichever pass is left out") {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    for (const char* disabled : {"", "dead-code", "simplify", "scatter-expander", "fusion"}) {
      INFO("seed ", seed, " without ", std::string(disabled));
      const Pipeline pipeline({disabled});
      const Graph optimized = pipeline.optimize(random_graph(seed));
      CHECK_EQ(verify(pipeline.lower(optimized, seed % 2 == 0 ? Device::Cpu : Device::Gpu, 16)),
               "");
    }
  }
}

TEST_CASE("an invalid stage aborts with its name") {
  Graph graph = make_graph("x f32[2]", {node("y", "exp", "'x'")});
  graph.nodes[1].op = Op::Not;
  CHECK(abort_message([&] { Pipeline().optimize(graph); })
            .ends_with("the result of 00-source is invalid: %1 = f32[2] not(f32[2]): "
                       "the op is defined on its operands' dtype\n"));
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

TEST_CASE("a chain of 100,000 nodes is cut into kernels of bounded size") {
  Builder builder;
  Value x = builder.input({"x", {DType::F32, {8}}});
  for (int i = 0; i < 100'000; ++i) x = elementwise(i % 2 == 0 ? Op::Floor : Op::Sqrt, {x});
  builder.output("y", x);
  const Program program = Pipeline().lower(std::move(builder).finish(), Device::Cpu);
  CHECK(program.kernels.size() < 1000);
  CHECK(std::ranges::all_of(program.kernels,
                            [](const Kernel& kernel) { return kernel.exprs.size() < 300; }));
}

TEST_CASE("only optional passes can be disabled") {
  CHECK_NOTHROW(
      check_pass_names({"fusion", "horizontal-fusion", "scatter-expander", "dense-indices"}));
  CHECK_THROWS_AS(check_pass_names({"split-reductions"}), Error);
  CHECK_THROWS_AS(check_pass_names({"fusoin"}), Error);
}

}  // namespace
}  // namespace detc::test
