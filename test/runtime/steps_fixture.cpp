#include "steps_fixture.h"

#include <doctest/doctest.h>

#include "support/text.h"

namespace detc::test {
namespace {

using enum Space;

/// The steps' meaning, on the words alone.
struct Model {
  void run(const Steps& steps) {
    for (const PlanStep& step : steps) {
      std::visit([&](const auto& action) { take(action); }, step.action);
    }
  }

  void take(const step::Stage& stage) {
    for (int64_t index = stage.first; index < stage.last; ++index) {
      const Launch& launch = launches[index];
      if (launch.task_formula && launch.task_formula->evaluate(sizes) <= 0) continue;
      const auto word = [&](int at) -> uint64_t& { return words[launch.arguments[at].buffer]; };
      if (launch.kernel == "fold") word(2) = 3 * word(0) + word(1) + sizes.at(launch.sizes[0]);
      if (launch.kernel == "countdown") word(1) = word(0) - 1;
      if (launch.kernel == "draw") word(1) = word(0) >> 3 & 3;
    }
  }
  void take(const step::Measure& measure) { sizes[measure.dim] = int64_t(words[measure.buffer]); }
  void take(const step::Set& set) {
    const DimValues before = sizes;
    for (const auto& [name, size] : set.sizes) sizes[name] = size.evaluate(before);
  }
  void take(const Requirement& guard) const { REQUIRE(guard.holds.evaluate(sizes) != 0); }
  void take(const step::If& branch) {
    run(branch.condition.evaluate(sizes) != 0 ? branch.then : branch.otherwise);
  }
  void take(const step::Loop& loop) {
    for (int64_t turn = 0; turn < loop.count.evaluate(sizes); ++turn) {
      if (loop.condition.evaluate(sizes) == 0) return;
      if (turn == 0) run(loop.head);
      sizes[loop.turn] = turn;
      run(loop.body);
    }
  }

  const std::vector<Launch>& launches;
  DimValues sizes;
  std::map<int64_t, uint64_t> words;
};

}  // namespace

Launch fold(int64_t a, int64_t b, int64_t out, const std::string& size, int stream) {
  return {
      .kernel = "fold", .arguments = {{a}, {b}, {out, true}}, .stream = stream, .sizes = {size}};
}

Launch countdown(int64_t from, int64_t out, int stream) {
  return {.kernel = "countdown", .arguments = {{from}, {out, true}}, .stream = stream};
}

StepsBundle::StepsBundle() {
  const TensorType word{DType::U64, {1}};
  manifest.variants = {
      {.inputs = {{"seed", word}, {"given", word}}, .outputs = {{"state", word, "seed"}}}};
}

std::string StepsBundle::found(const std::string& name, int64_t high) {
  variant().found[name] = {{0, high}, cat("the size ", quote(name)), name};
  return name;
}

PlanStep StepsBundle::stage(std::vector<Launch> added) {
  const int64_t first = std::ssize(launches);
  for (Launch& launch : added) {
    for (int64_t& wait : launch.waits) wait += first;
    launch.flops = 1'000'000;  // Enough for a CPU to overlap the launches.
    launches.push_back(std::move(launch));
  }
  return {step::Stage{first, std::ssize(launches)}};
}

PlanStep StepsBundle::loop(const std::string& turn, const std::string& count, int64_t most,
                           const std::function<Steps()>& body, const std::function<Steps()>& head) {
  return {step::Loop{turn, found(turn, most - 1), formula(count), 1, false, head ? head() : Steps{},
                     body()}};
}

void StepsBundle::write_steps(Steps steps) {
  // A buffer whose tensor the variant lacks is an empty one in the arena.
  const auto buffer_of = [](Space space, const auto& specs, int64_t index) {
    return index < std::ssize(specs) ? Buffer{space, index, 0, specs[index].type.bytes()}
                                     : Buffer{};
  };
  Variant& own = variant();
  Plan plan{.arena_bytes = 3 * kBufferAlignment, .streams = 3};
  plan.buffers = {{Input, 0, 0, 8},
                  {Input, 1, 0, 8},
                  {Output, 0, 0, 8},
                  {Arena, 0, 0, 8},
                  {Arena, 0, kBufferAlignment, 8},
                  {Arena, 0, 2 * kBufferAlignment, 8},
                  buffer_of(Input, own.inputs, 2),
                  buffer_of(Input, own.inputs, 3),
                  buffer_of(Output, own.outputs, 1),
                  {Checks, 0, 0, 8 * std::ssize(own.checks)}};
  plan.launches = launches;
  plan.steps = std::move(steps);
  own.targets[cpu_target] = plan;
  for (Launch& launch : plan.launches) launch.threads = launch.kernel == "shift" ? 64 : 1;
  own.targets["sm_80"] = plan;
  manifest.features = {kControlFeature};
  if (!own.ranges.empty()) manifest.features.insert(kRangesFeature);
  if (!own.checks.empty()) manifest.features.insert(kChecksFeature);
  manifest.format = format_needed(manifest);
  write();
}

uint64_t StepsBundle::state_after(uint64_t seed, uint64_t given, DimValues sizes) const {
  Model model{launches, std::move(sizes), {{kSeed, seed}, {kGiven, given}}};
  model.run(manifest.variants[0].targets.at(cpu_target).steps);
  return model.words.at(kState);
}

CountedBundle::CountedBundle(int64_t most) {
  variant().ranges = {{"n", {0, most}}};
  const auto head = [&] { return Steps{stage({fold(kState, kGiven, kState, "n")})}; };
  const auto body = [&] {
    return Steps{stage({countdown(kState, kLeft), fold(kState, kGiven, kRight, "turn", 2)}),
                 stage({fold(kLeft, kRight, kState, "turn")}),
                 {step::If{"odd",
                           formula("turn % 2"),
                           {stage({fold(kState, kLeft, kState, "turn")})},
                           {stage({countdown(kState, kState)})}}}};
  };
  write_steps({stage({fold(kSeed, kGiven, kState, "n")}), loop("turn", "n", most, body, head)});
}

BranchBundle::BranchBundle() {
  Launch fussy = countdown(kState, kState);
  fussy.task_formula = formula("1 + choice + (choice == 3) * 9223372036854775807");
  write_steps(
      {stage({countdown(kGiven, kLeft), countdown(kSeed, kRight, 1), countdown(kSeed, kState)}),
       {step::Measure{found("choice", 9), kLeft}},
       {step::Measure{found("other", 9), kRight}},
       {step::If{"branch",
                 formula("choice == 1"),
                 {stage(std::vector(10, fold(kState, kGiven, kState, "other")))},
                 {stage({fussy})}}}});
}

GrowingBundle::GrowingBundle() {
  variant().ranges = {{"n", {0, 4}}};
  variant().inputs.push_back({"x", {DType::F32, {80}}});
  variant().outputs.push_back(
      {.name = "rows", .type = {DType::F32, {4, 20}}, .sizes = {formula("n"), formula("made")}});
  variant().checks = {{"nothing", DType::I64, 0, 1}, {R"(the input "given")", DType::I64, 0, 500}};
  const PlanStep measure{step::Measure{found("left", 1000), kLeft}};
  Steps steps = {stage({{"note", {}, {{kGiven}, {kChecks, true}}, 1},
                        countdown(kGiven, kLeft),
                        countdown(kSeed, kState)}),
                 measure,
                 {step::Set{{{found("made", 20), 0}}}},
                 loop("turn", to_string(kMostTurns), kMostTurns, [&] {
                   return Steps{
                       stage({fold(kState, kGiven, kState, "turn"), countdown(kLeft, kLeft, 1)}),
                       measure,
                       {step::Set{{{"made", formula("made + 1")}}}}};
                 })};
  auto& growth = std::get<step::Loop>(steps.back().action);
  growth.condition = formula("left");
  growth.ends_on_data = true;
  steps.push_back({Requirement{formula("1 - (made == 13)"), "rows"}});
  steps.push_back({step::Set{{{found("elements", 80), formula("n * made")}}}});
  steps.push_back(stage({{.kernel = "shift",
                          .arguments = {{kX}, {kRows, true}},
                          .tasks = 2,
                          .sizes = {"elements"},
                          .task_formula = formula("(elements + 63) // 64")}}));
  write_steps(std::move(steps));
}

void Words::bind(Context& context) {
  context.bind_input("seed", seed);
  context.bind_input("given", given);
  context.bind_output("state", state);
}

}  // namespace detc::test
