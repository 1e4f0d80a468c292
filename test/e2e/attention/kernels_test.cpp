#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "e2e/attention/problem.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/scalar.h"

namespace detc::test {
namespace {

/// Ordinary values, with masks that leave runs of keys, holes and whole blocks dead.
std::vector<Tensor> ordinary_inputs(const Graph& graph) {
  std::vector<Tensor> inputs = seeded_inputs(graph, 1, Values::Ordinary);
  std::mt19937 random(7);
  for (Tensor& input : inputs) {
    if (input.type().dtype != DType::Bool) continue;
    for (int64_t i = 0, run = 0, kind = 0; i < input.type().elements(); ++i, --run) {
      if (run == 0)
        std::tie(run, kind) = std::pair{int64_t(random() % 150 + 1), int64_t(random() % 3)};
      input.set_bits(i, kind == 2 ? random() % 2 : kind);
    }
  }
  return inputs;
}

/// A few extreme elements in each float input: many would make every result a NaN.
std::vector<Tensor> spiked_inputs(const Graph& graph) {
  constexpr double kSpikes[] = {INFINITY, -INFINITY, NAN, 3e38, -6e4, 300, 1e-40, -0.0};
  std::vector<Tensor> inputs = ordinary_inputs(graph);
  std::mt19937 random(11);
  for (size_t number = 0; number < inputs.size(); ++number) {
    const TensorType& type = inputs[number].type();
    if (!is_float(type.dtype) || type.elements() == 0) continue;
    const int64_t count = number == 2 ? type.elements() / 200 + 3 : 2;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = int64_t(random()) % type.elements();
      inputs[number].set_bits(place, bits_of(kSpikes[random() % std::size(kSpikes)], type.dtype));
    }
  }
  return inputs;
}

/// Returns the launches of the GPU's plan.
size_t check_same_bits(const Graph& graph) {
  const CompiledGraph compiled(graph);
  for (const auto& inputs : {ordinary_inputs(graph), spiked_inputs(graph)}) {
    const std::vector<Tensor> wanted = evaluate(graph, inputs);
    for (const auto& [target, plan] : compiled.variant().targets) {
      INFO(target);
      CHECK(first_difference(compiled.run(target, inputs), wanted) == "");
    }
  }
  return compiled.plan().launches.size();
}

void check_all(const std::vector<Problem>& problems, size_t launches) {
  for (const Problem& problem : problems) {
    INFO(problem.name());
    CHECK(check_same_bits(problem.graph()) == launches);
  }
}

TEST_CASE("a prefill of any shape is one launch with the interpreter's bits") {
  check_all({{1, 1, 1, 1, 1, 1, 1},
             {2, 2, 2, 64, 128, 32, 32},
             {1, 4, 2, 37, 131, 19, 21, "", true},
             {2, 2, 1, 40, 200, 8, 12, "[2,1,1,200]"},
             {1, 3, 3, 70, 150, 80, 72, "[3,70,150]", true},
             {1, 1, 1, 150, 70, 4, 3, "[150,1]", true},
             {1, 1, 1, 9, 65, 2100, 300, "[]"},
             {132, 2, 2, 33, 5, 4, 4}},
            1);
}

TEST_CASE("a decoding step has the same bits whether or not its keys are split") {
  check_all({{2, 3, 3, 1, 100, 64, 64, "[2,1,1,100]"}, {1, 4, 2, 3, 77, 5, 130, "[4,3,77]"}}, 1);
  check_all({{1, 2, 2, 1, 300, 24, 20, "[300]"},
             {2, 4, 1, 2, 333, 7, 9, "[2,4,2,333]"},
             {1, 4, 1, 5, 200, 16, 300, "", true}},
            2);

  const Problem long_cache{1, 2, 1, 1, 2200, 64, 64, "[2200]"};
  check_all({long_cache}, 2);
  const CompiledGraph on_cpu(long_cache.graph(), {.targets = {"host"}});
  CHECK(on_cpu.variant().targets.begin()->second.launches.size() == 2);
}

TEST_CASE("every float dtype has the interpreter's bits") {
  const Problem prefill{1, 2, 1, 20, 70, 12, 10, "[20,70]"},
      decode{1, 2, 1, 1, 200, 40, 33, "[200]"};
  check_all({prefill.in("f16"), prefill.in("bf16"), prefill.in("f64")}, 1);
  check_all({decode.in("f16"), decode.in("bf16"), decode.in("f64")}, 2);
}

TEST_CASE("tensor cores and their replay have the interpreter's bits") {
  const Problem odd{1, 2, 1, 37, 131, 19, 21, "", true}, decode{1, 4, 1, 1, 200, 64, 64, "[200]"};
  const Problem masked{1, 1, 1, 70, 130, 136, 144, "[70,130]"},
      many{132, 2, 2, 65, 3, 2, 2, "", true};
  const Problem deep{1, 1, 1, 3, 9, 900, 45};
  check_all(
      {odd.in("f16", Profile::Sm80), odd.in("bf16", Profile::Sm90), masked.in("f16", Profile::Sm90),
       many.in("bf16", Profile::Sm80), deep.in("bf16", Profile::Sm90)},
      1);
  check_all({decode.in("bf16", Profile::Sm80), decode.in("f16", Profile::Sm90)}, 2);
}

TEST_CASE("with --half an f32 attention rounds its operands as it reads them") {
  for (const Profile profile : {Profile::Portable, Profile::Sm90}) {
    Problem problem{1, 2, 2, 1, 100, 32, 32, "[100]"};
    problem.precision = {profile, DType::BF16};
    CHECK(problem.graph().outputs[0].type.dtype == DType::F32);
    check_all({problem}, 1);
  }
}

TEST_CASE("split heads, a mask from positions, joined heads and a rounding all fuse") {
  for (const int64_t queries : {1, 40}) {
    const auto heads = [](const std::string& name, int64_t length) {
      return cat(node(name + "4", "reshape", cat('\'', name, "3'"),
                      cat("'shape': [2, ", length, ", 3, 8]")),
                 ',', node(name, "transpose", cat('\'', name, "4'"), "'perm': [0, 2, 1, 3]"));
    };
    const Graph graph =
        make_graph(cat("q3 f32[2,", queries, ",24] k3 f32[2,100,24] v3 f32[2,100,24] at i32[2,1,",
                       queries, ",1]"),
                   {heads("q", queries), heads("k", 100), heads("v", 100),
                    node("keys", "iota", "", "'dtype': 'i32', 'shape': [100]"),
                    node("far", "mul", "'at', 14"), node("m", "le", "'keys', 'far'"),
                    node("a", "attention", "'q', 'k', 'v', 'm'", "'scale': -0.3"),
                    node("t", "transpose", "'a'", "'perm': [0, 2, 1, 3]"),
                    node("r", "reshape", "'t'", cat("'shape': [2, ", queries, ", 24]")),
                    node("y", "convert", "'r'", "'dtype': 'bf16'")});
    CHECK(check_same_bits(graph) == 1);
  }
}

TEST_CASE("keys may be gathered from pages, stored transposed, or joined from parts") {
  const Graph graph = make_graph(
      "q f32[1,2,3,8] pages f32[6,16,8] table i32[5] old f32[1,1,12,77] new f32[1,1,12,3]",
      {node("taken", "take", "'pages', 'table'"),
       node("k", "reshape", "'taken'", "'shape': [1, 1, 80, 8]"),
       node("all", "concat", "'old', 'new'", "'axis': 3"),
       node("v", "transpose", "'all'", "'perm': [0, 1, 3, 2]"),
       node("y", "attention", "'q', 'k', 'v'")});
  CHECK(check_same_bits(graph) == 1);
}

}  // namespace
}  // namespace detc::test
