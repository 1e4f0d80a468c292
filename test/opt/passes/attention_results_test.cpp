#include "opt/passes/attention_results.h"

#include <doctest/doctest.h>

#include "opt/before_after.h"

namespace detc::test {
namespace {

TEST_CASE("an attention stores its result transposed and rounded") {
  const Graph graph = make_graph("q f32[1,2,3,4] k f32[1,2,5,4]",
                                 {node("a", "attention", "'q', 'k', 'k'", "'scale': 0.5"),
                                  node("t", "transpose", "'a'", "'perm': [0, 2, 1, 3]"),
                                  node("y", "convert", "'t'", "'dtype': 'bf16'")});
  check_pass(fold_attention_results, graph, R"(
    %0 = f32[1,2,3,4] attention(q, k, k) scale=0.5 perm=[0,1,2,3]
    %1 = f32[1,3,2,4] transpose(%0) axes=[0,2,1,3]
    y = bf16[1,3,2,4] convert(%1)
    ==>
    y = bf16[1,3,2,4] attention(q, k, k) scale=0.5 perm=[0,2,1,3]
  )");
}

TEST_CASE("a transpose that moves the last axis stays") {
  const Graph graph = make_graph("q f32[1,2,3,4] k f32[1,2,5,4]",
                                 {node("a", "attention", "'q', 'k', 'k'", "'scale': 0.5"),
                                  node("y", "transpose", "'a'", "'perm': [0, 1, 3, 2]")});
  check_pass(fold_attention_results, graph, R"(
    %0 = f32[1,2,3,4] attention(q, k, k) scale=0.5 perm=[0,1,2,3]
    y = f32[1,2,4,3] transpose(%0) axes=[0,1,3,2]
  )");
}

TEST_CASE("a ranged attention takes a reshape only if that surely keeps its size") {
  const auto left = [](const char* shape) {
    return ops_after(fold_attention_results,
                     ranged_graph({{"n", {1, 4}}}, "q f32[1,2,n,4]",
                                  {node("a", "attention", "'q', 'q', 'q'"),
                                   node("t", "transpose", "'a'", "'perm': [0, 2, 1, 3]"),
                                   node("y", "reshape", "'t'", shape)}));
  };
  CHECK_EQ(left("'shape': ['n', 8]"), "attention");
  CHECK_EQ(left("'shape': ['n / 2', 16]"), "attention reshape");
}

}  // namespace
}  // namespace detc::test
