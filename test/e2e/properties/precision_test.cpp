#include <doctest/doctest.h>

#include <algorithm>

#include "e2e/properties/moves.h"
#include "e2e/same_bits.h"

namespace detc::test {
namespace {

bool has_float_dot(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.op == Op::Dot && node.type.dtype == DType::F32;
  });
}

TEST_CASE("random graphs with dots have one answer in every precision") {
  constexpr int kGraphs = 30, kMoves = 5;
  uint64_t seed = 0;
  for (int tried = 0; tried < kGraphs;) {
    Draft draft(tried % 5 == 0 ? 10'000 : 1000);
    for (int move = 0; move < kMoves; ++move) draft.play(move % 2 ? add_fusible : add_any, ++seed);
    const std::string text = draft.text();
    if (text.ends_with("[]}")) continue;
    const Precision precision{kProfiles[tried % 3], tried % 2 == 0 ? DType::F16 : DType::BF16};
    const Graph graph = graph_of(text, {}, precision);
    if (!has_float_dot(graph)) continue;
    CAPTURE(text);
    CAPTURE(tried);
    CHECK(disagreement(graph) == "");
    ++tried;
  }
}

}  // namespace
}  // namespace detc::test
