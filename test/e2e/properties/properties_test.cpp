#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "e2e/properties/moves.h"
#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/specialize.h"
#include "frontend/ops/op_table.h"
#include "support/error.h"
#include "support/files.h"

// A graph follows from a list of seeds, one for each move, and shrinks by losing moves.
namespace detc::test {
namespace {

using Move = void (*)(Draft&);
using Seeds = std::vector<uint64_t>;

rc::Gen<Seeds> seeds(size_t count) {
  const auto seed =
      rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>()));
  return rc::gen::shrink(rc::gen::container<Seeds>(count, seed),
                         [](const Seeds& all) { return rc::shrink::removeChunks(all); });
}

Draft played(Move move, size_t count, bool ranged) {
  Draft draft(*rc::gen::weightedElement<int64_t>({{4, 60}, {8, 1000}, {4, 10'000}, {1, 200'000}}),
              ranged);
  const Seeds moves = *seeds(count);
  for (const uint64_t seed : moves) draft.play(move, seed);
  const std::string text = draft.text();
  RC_PRE(!text.ends_with("[]}"));
  RC_LOG(text);
  write_file(LAST_GRAPH, text);  // A crash shows no log.
  return draft;
}

CompileOptions drawn_options() {
  CompileOptions options;
  options.disabled_passes = *rc::gen::weightedElement<std::set<std::string>>(
      {{8, {}},
       {1, {"fusion"}},
       {3, {"simplify", "fold-constants", "dense-indices", "common-subexpressions"}}});
  return options;
}

/// Plays `count` moves, and compares the interpreter with the CPU's code and the PTX.
bool has_one_answer(Move move, size_t count) {
  return rc::check([=] {
    const std::string text = played(move, count, /*ranged=*/false).text();
    RC_ASSERT(disagreement(graph_of(text), drawn_options()) == "");
  });
}

bool meets_requirements(const Graph& graph, const DimValues& sizes) {
  return std::ranges::all_of(graph.requirements, [&](const Requirement& requirement) {
    return requirement.holds.evaluate(sizes) != 0;
  });
}

/// Likewise for one compile with ranges, at several sizes.
bool has_static_answer() {
  return rc::check([] {
    constexpr std::pair<Move, size_t> kPlays[] = {
        {add_any, 6}, {add_view, 4}, {add_fusible, 4}, {add_hero, 2}};
    constexpr size_t kRuns = 6;
    constexpr int kDraws = 60;
    const auto [move, count] = kPlays[*rc::gen::element(0, 1, 2, 3)];
    Draft draft = played(move, count, /*ranged=*/true);
    const Graph graph = graph_of(draft.text(), {.ranges = draft.ranges()});
    std::vector<DimValues> runs;
    for (int draw = 0; draw < kDraws && runs.size() < kRuns; ++draw) {
      DimValues sizes = draft.draw_sizes(draw);
      if (meets_requirements(graph, sizes) && std::ranges::count(runs, sizes) == 0) {
        runs.push_back(std::move(sizes));
      }
    }
    RC_PRE(!draft.ranges().empty() && !runs.empty());
    RC_ASSERT(ranged_disagreement(draft.text(), draft.ranges(), runs, drawn_options()) == "");
  });
}

std::optional<Graph> read_at(const std::string& text, const DimValues& sizes) try {
  return graph_of(text, {sizes});
} catch (const Error&) {
  return std::nullopt;
}

/// The reader alone, without the passes or any code.
bool is_lowered_as_static(Move move, size_t count) {
  return rc::check([=] {
    constexpr int kDraws = 6;
    Draft draft = played(move, count, /*ranged=*/true);
    const Graph ranged = graph_of(draft.text(), {.ranges = draft.ranges()});
    for (int draw = 0; draw < kDraws; ++draw) {
      const DimValues sizes = draft.draw_sizes(draw);
      for (const auto& [name, size] : sizes) RC_LOG() << ' ' << name << '=' << size;
      const std::optional<Graph> fixed = read_at(draft.text(), sizes);
      RC_ASSERT(meets_requirements(ranged, sizes) == fixed.has_value());
      if (!fixed) continue;
      const std::vector<Tensor> inputs = seeded_inputs(*fixed, draw);
      RC_ASSERT(first_difference(evaluate(specialize(ranged, sizes), inputs),
                                 evaluate(*fixed, inputs)) == "");
    }
  });
}

TEST_CASE("random graphs have one answer") { CHECK(has_one_answer(add_any, 8)); }
TEST_CASE("random chains of views have one answer") { CHECK(has_one_answer(add_view, 6)); }
TEST_CASE("random fusions have one answer") { CHECK(has_one_answer(add_fusible, 6)); }
TEST_CASE("random gathers have one answer") { CHECK(has_one_answer(add_gather, 2)); }
TEST_CASE("random scatters have one answer") { CHECK(has_one_answer(add_scatter, 1)); }

TEST_CASE("ranged graphs are lowered to the static bits, and refuse what a static graph does") {
  CHECK(is_lowered_as_static(add_any, 6));
}

TEST_CASE("ranged graphs have the static answer") { CHECK(has_static_answer()); }

TEST_CASE("every op is drawn") {
  std::string drawn;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Draft draft(60, seed % 2 == 0);
    draft.play(add_any, seed);
    drawn += draft.text();
  }
  for (const auto& entry : op_table()) {
    CAPTURE(entry.first);
    CHECK(drawn.find(cat("\"op\": \"", entry.first, '"')) != std::string::npos);
  }
}

}  // namespace
}  // namespace detc::test
