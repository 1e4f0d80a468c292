#include "steps_checks.h"

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include "runtime/context.h"
#include "support/text.h"

namespace detc::test {
namespace {

using Bundled = StepsBundle;

/// With the range n=0..3. Every dimension is from 0 to 3.
class RandomBundle : public StepsBundle {
 public:
  RandomBundle(uint32_t seed, bool measures) : random_(seed), measures_(measures) {
    variant().ranges = {{"n", {0, 3}}};
    Steps steps = {stage({fold(kSeed, kGiven, kState, "n")}),
                   {step::Set{{{found("p", 3), 1}, {found("q", 3), 2}}}}};
    for (int i = 0; i < 3; ++i) std::ranges::move(block({"n", "p", "q"}, 3), back_inserter(steps));
    write_steps(std::move(steps));
  }

 private:
  using Names = std::vector<std::string>;

  size_t below(size_t count) { return random_() % count; }
  const std::string& any(const Names& names) { return names[below(names.size())]; }
  std::string fresh_name() { return cat('d', variant().found.size()); }

  PlanStep random_stage(const Names& dims) {
    std::vector<Launch> made;
    for (size_t left = below(2) == 0 ? 1 : 4; left > 0; --left) {
      const int64_t first = std::ssize(made);
      if (below(2) == 0) {
        made.push_back(fold(kState, kGiven, kState, any(dims)));
        if (below(2) == 0) made.back().task_formula = formula(any(dims) + " % 2");
        continue;
      }
      made.push_back(countdown(kState, kLeft));
      made.push_back(fold(kState, kGiven, kRight, any(dims), 1 + int(below(2))));
      if (first > 0) made.back().waits = {first - 1};
      made.push_back(fold(kLeft, kRight, kState, any(dims)));
      made.back().waits = {first + 1};
    }
    return stage(std::move(made));
  }

  Steps block(Names dims, int depth) {
    Steps steps;
    for (size_t left = 1 + below(3); left > 0; --left) {
      const size_t kind = below(depth > 0 ? 8 : 4);
      if (kind == 0) {
        const std::string next = cat("(p + ", any(dims), ") % 4");
        steps.push_back({step::Set{{{"p", formula("q")}, {"q", formula(next)}}}});
      } else if (kind == 1 && measures_) {
        steps.push_back(stage({{"draw", {}, {{kState}, {kSpare, true}}}}));
        steps.push_back({step::Measure{dims.emplace_back(found(fresh_name(), 3)), kSpare}});
      } else if (kind < 4) {
        steps.push_back(random_stage(dims));
      } else if (kind < 6) {
        steps.push_back({step::If{"branch", formula(any(dims) + " % 2"), block(dims, depth - 1),
                                  block(dims, depth - 1)}});
      } else {
        steps.push_back(random_loop(dims, depth));
      }
    }
    return steps;
  }

  PlanStep random_loop(const Names& dims, int depth) {
    Names inner = dims;
    const std::string turn = inner.emplace_back(fresh_name()), count = any(dims);
    const bool count_changes = count == "p" || count == "q";
    PlanStep made = loop(
        turn, count_changes ? "4" : count + " + 1", 4, [&] { return block(inner, depth - 1); },
        [&] { return block(dims, 0); });
    if (below(3) == 0) std::get<step::Loop>(made.action).condition = formula("p");
    return made;
  }

  std::mt19937 random_;
  bool measures_;
};

/// Floats that end where a page that faults begins.
class GuardedFloats {
 public:
  explicit GuardedFloats(size_t count)
      : page_(sysconf(_SC_PAGESIZE)),
        mapping_(mmap(nullptr, 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        values(reinterpret_cast<float*>(static_cast<std::byte*>(mapping_) + page_) - count, count) {
    REQUIRE(mprotect(mapping_, page_, PROT_READ | PROT_WRITE) == 0);
  }
  GuardedFloats(const GuardedFloats&) = delete;
  GuardedFloats& operator=(const GuardedFloats&) = delete;
  ~GuardedFloats() { munmap(mapping_, 2 * page_); }

 private:
  size_t page_;
  void* mapping_;

 public:
  std::span<float> values;
};

void check_counted_loop(const detc_context_options& options) {
  const CountedBundle files;
  Context context(files.load(), options);
  Words words;
  words.bind(context);
  context.set_dim("n", 1);
  context.run();
  // 24 before the loop, 75 after its head, 3 * 74 + 227 after the stages, and then 1 less.
  CHECK(words.state[0] == 448);
  for (const int64_t n : {100, 0, 99, 100, 2, 50, 49, 100}) {
    context.set_dim("n", n);
    context.run();
    CHECK(words.state[0] == files.state_after(7, 2, {{"n", n}}));
  }
  context.bind_output("state", words.seed);
  context.run();
  CHECK(words.seed[0] == words.state[0]);
}

void check_branch(const detc_context_options& options) {
  const BranchBundle files;
  Context context(files.load(), options);
  Words words;
  words.bind(context);
  for (const uint64_t given : {2, 1, 2, 2, 1}) {
    words.given[0] = given;
    context.run();
    CHECK(words.state[0] == files.state_after(7, given, {}));
  }
  words.given[0] = 3;
  check_refusal([&] { context.run(); }, R"(at choice=2, launch 13 ("countdown") has 3 tasks)");
  check_refusal([&] { context.run(); }, "has 3 tasks");
  words.given[0] = 4;
  check_refusal([&] { context.run(); }, "overflows");
  words.given[0] = 1;
  context.run();
  CHECK(words.state[0] == files.state_after(7, 1, {}));
}

/// A context of a `GrowingBundle`, at n=2.
struct Growing {
  explicit Growing(const detc_context_options& options) : context(files.load(), options) {
    std::iota(x.values.begin(), x.values.end(), 0.0F);
    words.bind(context);
    context.set_dim("n", 2);
    context.bind_input("x", x.values);
    context.bind_output("rows", rows.values);
  }

  void run(int64_t turns) {
    words.given[0] = turns + 1;
    std::ranges::fill(rows.values, -1.0F);
    context.run();
  }

  /// It also checks that the run left alone all of the room that it did not need.
  void check_run(int64_t turns) {
    run(turns);
    CHECK(words.state[0] == files.state_after(7, turns + 1, {{"n", 2}}));
    CHECK((context.output_shape("rows") == Dims{2, turns}));
    CHECK(context.dim("made") == turns);
    std::vector<float> right(40, -1.0F);
    std::iota(right.begin(), right.begin() + 2 * turns, float(2 * turns));
    CHECK(std::ranges::equal(rows.values, right));
  }

  GrowingBundle files;
  Context context;
  Words words;
  GuardedFloats x{80}, rows{40};
};

void check_found_shapes(const detc_context_options& options) {
  Growing growing(options);
  Context& context = growing.context;
  const Dims bound = {2, 20};
  CHECK((context.output_shape("rows") == bound));
  for (const int64_t turns : {5, 0, 12, 1}) growing.check_run(turns);
  CHECK(context.output_room("rows") == 160);
  context.set_dim("n", 2);
  CHECK((context.output_shape("rows") == bound));
  CHECK(context.dim("made") == 20);

  growing.check_run(3);
  check_refusal([&] { context.set_dim("made", 3); },
                R"(dimension "made" cannot be set: it is the size "made", which each run finds)");
  CHECK((context.output_shape("rows") == Dims{2, 3}));
  context.set_dim("n", 3);
  CHECK(context.output_room("rows") == 240);
  check_refusal([&] { growing.run(1); },
                R"(output "rows" has a size that the run finds, and needs room for f32[3,20] at )"
                "n=3, which takes 240 bytes, but its buffer has 160");

  context.set_dim("n", 0);
  context.bind_output("rows", DETC_F32, nullptr, 0);
  growing.run(4);
  CHECK((context.output_shape("rows") == Dims{0, 4}));

  // All of its room counts, however little a run would write.
  context.set_dim("n", 1);
  std::vector<float> both(99);
  context.bind_output("rows", DETC_F32, both.data(), 80);
  context.bind_input("x", DETC_F32, &both[19], 320);
  check_refusal([&] { growing.run(1); }, "overlap");
}

void check_stops(detc_context_options options) {
  const auto check_stop = [](Growing& growing, int64_t turns, const std::string& message) {
    growing.check_run(2);
    check_refusal([&] { growing.run(turns); }, message);
    CHECK((growing.context.output_shape("rows") == Dims{2, 20}));
    growing.context.wait();
    growing.check_run(3);
  };
  Growing growing(options);
  growing.check_run(20);
  check_stop(growing, 21,
             "the size \"made\" is 21, which passes its bound of 20\n"
             "  hint: raise it with --bound \"made=21\"");
  check_stop(growing, -1, R"(the size "left" is -1, and must be at least 0)");
  check_stop(growing, 13, R"(node "rows" needs 1 - (made == 13), which does not hold at made=13)");
  // These also pass the bounds of "made" and of "left".
  check_stop(growing, 499, R"(the input "given" got the value 500)");
  check_stop(growing, 4999, R"(the input "given" got the value 5000)");

  options.max_turns = 6;
  Growing limited(options);
  limited.check_run(6);
  check_stop(limited, 7, R"(the loop "turn" has not ended after 6 turns)");
  const CountedBundle counted;
  Context context(counted.load(), options);
  limited.words.bind(context);
  context.run();
  CHECK(limited.words.state[0] == counted.state_after(7, 4, {{"n", 100}}));
}

/// Nothing is measured, so a GPU is still to launch the check when the guard fails.
void check_guard_on_ranges(const detc_context_options& options) {
  StepsBundle files;
  files.variant().ranges = {{"n", {0, 9}}};
  files.variant().checks = {{"nothing", DType::I64, 0, 1}, {"given", DType::I64, 0, 5}};
  files.write_steps({files.stage({{"note", {}, {{Bundled::kGiven}, {Bundled::kChecks, true}}},
                                  countdown(Bundled::kSeed, Bundled::kState, 1)}),
                     files.loop("turn", "n", 9, [&] {
                       return Steps{
                           {Requirement{formula("turn <= 3"), "row", "it is past the end"}},
                           files.stage({countdown(Bundled::kState, Bundled::kState)})};
                     })});
  Context context(files.load(), options);
  Words words;
  words.bind(context);
  check_refusal([&] { context.run(); }, "does not hold at turn=4: it is past the end");
  words.given[0] = 5;
  check_refusal([&] { context.run(); }, "given got the value 5");
  words.given[0] = 4;
  context.set_dim("n", 4);
  context.run();
  CHECK(words.state[0] == 2);
}

/// The bundle has no ranges, and its kernel reads the first element of an input that has none.
void check_empty_buffer(const detc_context_options& options) {
  StepsBundle files;
  files.variant().inputs.push_back({"x", {DType::F32, {1}}});
  files.variant().inputs.push_back({"nothing", {DType::F32, {0}}});
  files.variant().outputs.push_back({"rows", {DType::F32, {1}}});
  files.write_steps(
      {{step::Set{{{files.found("none", 1), 0}, {files.found("one", 1), 1}}}},
       files.stage({countdown(Bundled::kSeed, Bundled::kState),
                    {.kernel = "append",
                     .arguments = {{Bundled::kNothing}, {Bundled::kX}, {Bundled::kRows, true}},
                     .sizes = {"none", "one"}}})});
  Context context(files.load(), options);
  Words words;
  words.bind(context);
  float x[] = {8}, rows[] = {0};
  context.bind_input("x", x);
  context.bind_output("rows", rows);
  context.run();
  CHECK(rows[0] == 8);
}

}  // namespace

void check_steps(const detc_context_options& options) {
  check_counted_loop(options);
  check_branch(options);
  check_found_shapes(options);
  check_stops(options);
  check_guard_on_ranges(options);
  check_empty_buffer(options);
}

void check_random_steps(const detc_context_options& options) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    INFO("seed=", seed);
    const RandomBundle files(seed, seed % 2 == 1);
    Context context(files.load(), options);
    Words words;
    words.bind(context);
    for (const int64_t n : {3, 3, 0, 2, 2, 1, 3}) {
      context.set_dim("n", n);
      context.run();
      CHECK(words.state[0] == files.state_after(7, 2, {{"n", n}}));
    }
  }
}

void check_timing_of_steps(runtime::Device device) {
  Words words;
  const auto context_of = [&](const StepsBundle& files) {
    runtime::Context context(std::make_shared<runtime::Bundle>(files.folder), {device});
    context.bind_input("seed", DType::U64, words.seed, 8);
    context.bind_input("given", DType::U64, words.given, 8);
    context.bind_output("state", DType::U64, words.state, 8);
    return context;
  };
  const BranchBundle branch;
  std::vector<double> seconds = context_of(branch).time_launches();
  CHECK(words.state[0] == branch.state_after(7, 2, {}));
  REQUIRE(seconds.size() == 14);
  CHECK(std::accumulate(seconds.begin() + 3, seconds.end(), 0.0) > 0);
  CHECK(seconds[13] == 0);
  words.given[0] = 99;
  check_refusal([&] { context_of(branch).time_runs(2); }, "passes its bound");

  const CountedBundle counted(300);
  runtime::Context context = context_of(counted);
  CHECK(context.time_runs(2) > 0);
  CHECK(std::exchange(words.state[0], 0) == counted.state_after(7, 99, {{"n", 300}}));
  seconds = context.time_launches();
  CHECK(words.state[0] == counted.state_after(7, 99, {{"n", 300}}));
  if (device == runtime::Device::Cpu) return;
  // The stand-in counts each launch as a microsecond.
  const int turns[] = {1, 1, 300, 300, 300, 150, 150};
  for (size_t i = 0; i < seconds.size(); ++i) CHECK(seconds[i] * 1e6 == doctest::Approx(turns[i]));
}

}  // namespace detc::test
