#include "opt/passes/fold_constants.h"

#include <doctest/doctest.h>

#include <functional>

#include "common/tensors.h"
#include "frontend/ir/builder.h"
#include "opt/before_after.h"

namespace detc::test {
namespace {

TEST_CASE("fold_constants computes what depends on no input") {
  const Graph graph =
      make_graph("x f32[2]", {constant("c", "f32", "[3, 8]"), node("a", "add", "'c', 1"),
                              node("s", "sqrt", "'a'"), node("y", "mul", "'x', 's'")});
  check_pass(fold_constants, graph, R"(
    %0 = f32[2] add(f32[2]{3, 8}, 1)
    %1 = f32[2] sqrt(%0)
    y = f32[2] mul(x, %1)
    ==>
    y = f32[2] mul(x, f32[2]{2, 3})
  )");
}

TEST_CASE("fold_constants stores a small result of large values") {
  const Graph graph = make_graph(
      "", {node("i", "iota", "", "'dtype': 'f32', 'shape': [10000]"), node("y", "sum", "'i'")});
  check_pass(fold_constants, graph, R"(
    %0 = f32[10000] iota() axis=0
    y = f32[] reduce(%0) add axes=[0]
    ==>
    y = 49995000
  )");
}

TEST_CASE("fold_constants does not store a large iota") {
  const Graph graph = make_graph(
      "", {node("i", "iota", "", "'dtype': 'f32', 'shape': [100, 100]"), node("y", "neg", "'i'")});
  check_pass(fold_constants, graph, R"(
    %0 = f32[100,100] iota() axis=0
    y = f32[100,100] neg(%0)
  )");
}

TEST_CASE("fold_constants does not grow the data") {
  const auto on_weights = [](const std::function<Value(Value)>& build) {
    Builder builder;
    builder.output("y", build(builder.constant(seeded_tensor({DType::F16, {128, 128}}, 1))));
    return ops_after(fold_constants, std::move(builder).finish());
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

}  // namespace
}  // namespace detc::test
