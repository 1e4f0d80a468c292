#include <doctest/doctest.h>

#include "e2e/same_bits.h"

// Sizes whose proved bounds lie far above any value that they take.
namespace detc::test {
namespace {

TEST_CASE("a loose bound on the blocks of a launch does not refuse it") {
  const std::string text =
      graph_text("x f32[n,m-1]", {node("y", "transpose", "'x'", "'perm': [1, 0]")});
  CHECK_EQ(ranged_disagreement(text, {{"n", {1, 740'971}}, {"m", {3, 5}}},
                               {{{"n", 1}, {"m", 3}}, {{"n", 300}, {"m", 5}}}),
           "");
}

TEST_CASE("a loose bound on the bytes of an output does not outgrow it") {
  const std::string text =
      graph_text("x i8[2,n,m,2]", {node("y", "slice", "'x'",
                                        "'start': [0, 0, 0, 0], 'stop': [2, 'n - n/2', 'm - "
                                        "min(m/2, 1)', 2], 'step': [1, 1, 3, 1]")});
  CHECK_EQ(ranged_disagreement(text, {{"n", {3, 22}}, {"m", {1, 4}}},
                               {{{"n", 3}, {"m", 1}}, {{"n", 22}, {"m", 4}}}),
           "");
}

}  // namespace
}  // namespace detc::test
