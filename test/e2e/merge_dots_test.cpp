#include "opt/passes/merge_dots.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>

#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/builder.h"
#include "opt/pipeline.h"
#include "support/text.h"

namespace detc::test {
namespace {

/// Sibling projections of one input, each of which goes on into a transpose.
struct Projections {
  int64_t rows = 6;
  Dims columns = {16, 8, 24};
  DType weights = DType::F32;
  bool shared_weight = false, outputs = false;
  std::function<Value(Value, size_t)> epilogue = [](Value y, size_t) { return y; };

  Graph graph() const {
    Builder builder;
    const Value x = builder.input({"x", {DType::F32, {1, rows, 20}}});
    for (size_t i = 0; i < columns.size(); ++i) {
      builder.set_names({cat("dot", i)});
      const Value w =
          builder.constant(seeded_tensor({weights, {1, columns[i], 20}}, i, Values::Ordinary));
      if (shared_weight) builder.output(cat('w', i), w);
      const Value product = dot(x, convert(transpose(w, {0, 2, 1}), DType::F32));
      builder.set_names({cat("epilogue", i)});
      const Value y = epilogue(reshape(product, {rows, columns[i]}), i);
      builder.set_names({cat('y', i)});
      builder.output(cat('y', i), outputs ? y : transpose(y, {1, 0}));
    }
    return std::move(builder).finish();
  }
};

Value plus_constant(Value y, int64_t axis, uint64_t seed) {
  const Value terms =
      y.builder().constant(seeded_tensor({y.dtype(), {y.shape()[axis].fixed()}}, seed));
  return elementwise(Op::Add, {y, broadcast(terms, y.shape(), {axis})});
}

Value biased_and_gated(Value y, size_t number) {
  const Value sum = plus_constant(y, 1, number);
  const Value half = elementwise(Op::Mul, {sum, y.builder().filled(y.type(), 0.5)});
  return convert(elementwise(Op::Mul, {half, elementwise(Op::Tanh, {sum})}), DType::F16);
}

/// The dots that the pass leaves, once it is seen to keep every bit.
int64_t dots_left(const Projections& projections) {
  const Graph graph = projections.graph();
  const Graph result = merge_dots(graph);
  const std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
  CHECK(first_difference(evaluate(result, inputs), evaluate(graph, inputs)) == "");
  return std::ranges::count(result.nodes, Op::Dot, &Node::op);
}

TEST_CASE("merge-dots joins siblings with equal epilogues") {
  CHECK(dots_left({}) == 1);
  CHECK(dots_left({.weights = DType::BF16}) == 1);
  CHECK(dots_left({.epilogue = biased_and_gated}) == 1);
  CHECK(dots_left({.rows = 1, .epilogue = biased_and_gated}) == 1);
  CHECK(dots_left({.columns = Dims(1000, 8)}) == 1);
  CHECK(dots_left({.epilogue = [](Value y, size_t i) {
          return i == 1 ? y : plus_constant(y, 1, i);
        }}) == 2);
}

TEST_CASE("merge-dots leaves dots that would gain nothing") {
  CHECK(dots_left({.shared_weight = true}) == 3);
  CHECK(dots_left({.outputs = true}) == 3);
  CHECK(dots_left({.columns = {3, 5}}) == 2);
  CHECK(dots_left({.epilogue = [](Value y, size_t i) {
          return elementwise(Op::Mul, {y, y.builder().filled(y.type(), double(i))});
        }}) == 3);
  // A constant per row, in a square, is not one per column.
  CHECK(dots_left({.rows = 8, .columns = {8, 8}, .epilogue = [](Value y, size_t i) {
                     return plus_constant(y, 0, i);
                   }}) == 2);
  const Graph large = merge_dots(Projections{.rows = 1 << 20}.graph());
  CHECK(std::ranges::count(large.nodes, Op::Dot, &Node::op) == 3);
}

TEST_CASE("merged dots and their epilogues are one kernel, with every name and the same bits") {
  const Graph graph = Projections{.rows = 37, .epilogue = biased_and_gated}.graph();
  const Pipeline pipeline;
  const Program program = pipeline.lower(pipeline.optimize(graph), Device::Gpu);
  REQUIRE(std::ranges::count(program.kernels, Hero::Dot, &Kernel::hero) == 1);
  const Kernel& kernel = *std::ranges::find(program.kernels, Hero::Dot, &Kernel::hero);
  CHECK(std::ranges::count(kernel.exprs, Op::Tanh, &Expr::op) == 1);
  for (const char* name : {"dot0", "dot1", "dot2", "epilogue0", "epilogue1", "epilogue2"}) {
    CHECK(std::ranges::count(kernel.names, name) == 1);
  }
  CHECK(disagreement(graph) == "");
}

TEST_CASE("a weight that is widened twice keeps both conversions") {
  Builder builder;
  const Value x = builder.input({"x", {DType::U32, {1, 2, 1024}}});
  const Value w = builder.constant(seeded_tensor({DType::I8, {1, 1024, 32}}, 1));
  builder.output("y", dot(x, convert(convert(w, DType::U16), DType::U32)));
  CHECK(disagreement(std::move(builder).finish()) == "");
}

}  // namespace
}  // namespace detc::test
