#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "e2e/attention/problem.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/ir/scalar.h"

namespace detc::test {
namespace {

constexpr int64_t kSlots = 256;

enum class Update : uint8_t { Slice, Scatter };

/// Writes `p.queries` tokens to the caches at `at`, and attends to all so far. With a scatter, each
/// request has its own position.
Graph step_graph(const Problem& p, Update update) {
  const auto cached = [&](const std::string& name) {
    const std::string both = cat('\'', name, "_cache', ");
    if (update == Update::Slice) {
      return node(name + "_all", "dynamic_update_slice",
                  cat(both, '\'', name, "', 0, 0, 'first', 0"));
    }
    return node(name + "_all", "scatter", cat(both, "'at', '", name, '\''),
                "'combine': 'set', 'update_window_dims': [1, 2, 3], 'input_batching_dims': [0], "
                "'scatter_indices_batching_dims': [0], 'scatter_dims_to_operand_dims': [2], "
                "'index_vector_dim': 1");
  };
  Problem fresh = p;
  fresh.keys = p.queries;
  const std::string cache =
      cat(p.dtype, '[', join(Dims{p.batch, p.key_heads, kSlots, p.depth}, ","), ']');
  return make_graph(
      cat(fresh.inputs(), " k_cache ", cache, " v_cache ", cache, " at i32[", p.batch, ']'),
      {node("first", "take", "'at', 0"), cached("k"), cached("v"),
       node("starts", "reshape", "'at'", "'shape': [-1, 1, 1, 1]"),
       node("ahead", "iota", "", cat("'dtype': 'i32', 'shape': [", p.queries, ", 1]")),
       node("last", "add", "'starts', 'ahead'"),
       node("slots", "iota", "", cat("'dtype': 'i32', 'shape': [", kSlots, ']')),
       node("m", "le", "'slots', 'last'"), node("y", "attention", "'q', 'k_all', 'v_all', 'm'")},
      "'y', {'name': 'k_all', 'alias': 'k_cache'}, {'name': 'v_all', 'alias': 'v_cache'}",
      p.precision);
}

/// Of each request, `count` tokens from its own start on.
Tensor tokens(const Tensor& x, const Dims& starts, int64_t count) {
  const Dims& shape = x.type().shape;
  Tensor result({x.type().dtype, {shape[0], shape[1], count, shape[3]}});
  const int64_t run = count * shape[3];
  for (int64_t i = 0; i < result.type().elements(); ++i) {
    const int64_t head = i / run;
    result.set_bits(i, x.bits((head * shape[2] + starts[head / shape[1]]) * shape[3] + i % run));
  }
  return result;
}

/// Each request's first tokens, and then NaNs.
Tensor cache_of(const Tensor& x, const Dims& lengths) {
  const Dims& shape = x.type().shape;
  Tensor cache({x.type().dtype, {shape[0], shape[1], kSlots, shape[3]}});
  const int64_t run = kSlots * shape[3];
  for (int64_t i = 0; i < cache.type().elements(); ++i) {
    const bool filled = i % run < lengths[i / run / shape[1]] * shape[3];
    cache.set_bits(
        i, filled ? x.bits(i / run * shape[2] * shape[3] + i % run) : bits_of(NAN, x.type().dtype));
  }
  return cache;
}

/// Takes steps of `count` tokens from `starts` to the end, and compares each with one prefill.
void check_steps(const Problem& prefill, Update update, const Dims& starts, int64_t count) {
  const std::vector<Tensor> all = seeded_inputs(prefill.graph(), 3, Values::Ordinary);
  const Tensor wanted = evaluate(prefill.graph(), all)[0];
  Problem step = prefill;
  step.queries = count;
  const CompiledGraph compiled(step_graph(step, update));
  for (const auto& [target, plan] : compiled.variant().targets) {
    INFO(prefill.name(), " on ", target);
    CHECK(std::ranges::count(plan.launches, true, &Launch::alias_copy) == 2);
    CHECK(plan.arena_bytes < all[1].type().bytes());
    std::vector<Tensor> outputs = {{}, cache_of(all[1], starts), cache_of(all[2], starts)};
    for (Dims at = starts; std::ranges::max(at) + count <= prefill.queries;) {
      outputs = compiled.run(target,
                             {tokens(all[0], at, count), tokens(all[1], at, count),
                              tokens(all[2], at, count), outputs[1], outputs[2],
                              tensor_of({DType::I32, {prefill.batch}}, {at.begin(), at.end()})},
                             2, {.share_aliases = true});
      CHECK(first_difference({outputs[0]}, {tokens(wanted, at, count)}) == "");
      for (int64_t& position : at) position += count;
      CHECK(outputs[1] == cache_of(all[1], at));
    }
  }
}

TEST_CASE("decoding token by token into caches in place gives the bits of one prefill") {
  check_steps({1, 2, 1, 67, 67, 16, 16, "", true}, Update::Slice, {0}, 1);
  for (const Problem& prefill : Problem{3, 2, 2, 131, 131, 8, 8, "", true}.in_all_profiles()) {
    check_steps(prefill, Update::Scatter, {0, 126, 62}, 1);
  }
}

TEST_CASE("a prefill in chunks gives those bits too") {
  check_steps({2, 2, 1, 140, 140, 8, 8, "", true}, Update::Scatter, {0, 20}, 40);
}

}  // namespace
}  // namespace detc::test
