#include <doctest/doctest.h>
#include <rapidcheck.h>

#include "e2e/properties/moves.h"
#include "e2e/same_bits.h"
#include "frontend/ops/op_table.h"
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

/// Plays `count` moves, and compares the interpreter with the CPU's code and the PTX.
bool has_one_answer(Move move, size_t count) {
  return rc::check([=] {
    Draft draft(
        *rc::gen::weightedElement<int64_t>({{4, 60}, {8, 1000}, {4, 10'000}, {1, 200'000}}));
    const Seeds moves = *seeds(count);
    for (const uint64_t seed : moves) draft.play(move, seed);
    CompileOptions options;
    options.disabled_passes = *rc::gen::weightedElement<std::set<std::string>>(
        {{8, {}},
         {1, {"fusion"}},
         {3, {"simplify", "fold-constants", "dense-indices", "common-subexpressions"}}});

    const std::string text = draft.text();
    RC_PRE(!text.ends_with("[]}"));
    RC_LOG(text);
    write_file(LAST_GRAPH, text);  // A crash shows no log.
    RC_ASSERT(disagreement(graph_of(text), options) == "");
  });
}

TEST_CASE("random graphs have one answer") { CHECK(has_one_answer(add_any, 8)); }
TEST_CASE("random chains of views have one answer") { CHECK(has_one_answer(add_view, 6)); }
TEST_CASE("random fusions have one answer") { CHECK(has_one_answer(add_fusible, 6)); }
TEST_CASE("random gathers have one answer") { CHECK(has_one_answer(add_gather, 2)); }
TEST_CASE("random scatters have one answer") { CHECK(has_one_answer(add_scatter, 1)); }

TEST_CASE("every op is drawn") {
  std::string drawn;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Draft draft(60);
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
