#include "ranged_fixture.h"

#include <doctest/doctest.h>

#include <algorithm>

namespace detc::test {
namespace {

constexpr int kTask = 64;

Plan make_plan(int64_t most_past, int threads) {
  enum : int64_t { kCache, kX, kAll, kNext, kSeen, kShifted };
  Plan plan{.arena_bytes = 400, .streams = 3};
  plan.buffers = {{Space::Input, 0, 0, most_past * 4},
                  {Space::Input, 1, 0, 400},
                  {Space::Output, 0, 0, most_past * 4 + 400},
                  {Space::Output, 1, 0, most_past * 4},
                  {Space::Output, 2, 0, 400},
                  {Space::Arena, 0, 0, 400}};
  const auto add = [&](Launch launch, const std::vector<std::string>& sizes, const char* tasks,
                       int64_t most_tasks) {
    launch.sizes = sizes;
    launch.task_formula = Formula::parse(tasks);
    launch.tasks = most_tasks;
    launch.threads = threads;
    launch.flops = 1'000'000;  // Enough for a CPU to overlap the launches, at the bounds.
    plan.launches.push_back(launch);
  };
  add({"shift", {"short"}, {{kX}, {kShifted, true}}, 1}, {"seq"}, "min(9 - seq, 1)", 1);
  add({"shift", {"long"}, {{kX}, {kShifted, true}}, 1}, {"seq"}, "(9 <= seq) * (seq + 63) // 64",
      2);
  add({"append", {"all"}, {{kCache}, {kShifted}, {kAll, true}}, 0, {1}}, {"past", "seq"},
      "(past + seq + 63) // 64", 4);
  add({"shift", {"next"}, {{kCache}, {kNext, true}}, 0}, {"past"}, "(past + 63) // 64", 4);
  add({"shift", {"seen"}, {{kX}, {kSeen, true}}, 2}, {"seq"}, "(seq + 63) // 64", 2);
  return plan;
}

template <class Spec>
Spec floats(const char* name, const char* size, int64_t most) {
  return {.name = name, .type = {DType::F32, {most}}, .sizes = {Formula::parse(size)}};
}

}  // namespace

RangedBundle::RangedBundle() {
  manifest.variants.clear();
  for (const int64_t most_past : {200, 50}) {
    Variant& variant = manifest.variants.emplace_back();
    variant.dims = {{"layer", std::ssize(manifest.variants)}};
    variant.ranges = {{"past", {0, most_past}}, {"seq", {1, 100}}};
    variant.requirements = {{Formula::parse("past + seq <= 256"), "all", "the table ends there"}};
    variant.inputs = {floats<InputSpec>("cache", "past", most_past),
                      floats<InputSpec>("x", "seq", 100)};
    variant.outputs = {floats<OutputSpec>("all", "past + seq", most_past + 100),
                       floats<OutputSpec>("next", "past", most_past),
                       floats<OutputSpec>("seen", "seq", 100)};
    variant.outputs[1].alias = "cache";
    variant.outputs[2].tap = true;
    variant.targets = {{cpu_target, make_plan(most_past, 1)},
                       {"sm_80", make_plan(most_past, kTask)}};
  }
  manifest.features = {kRangesFeature};
  manifest.format = format_needed(manifest);
  write();
}

RangedBuffers::RangedBuffers(int64_t past, int64_t seq) : all(past + seq), next(past) {
  for (int64_t i = 0; i < past; ++i) {
    cache.push_back(float(i) / 8);
    right_all.push_back(cache[i]);
    right_next.push_back(cache[i] + float(past));
  }
  for (int64_t i = 0; i < seq; ++i) {
    x.push_back(float(past - i) / 4);
    right_all.push_back(x[i] + float(seq));
  }
}

void RangedBuffers::set_dims(Context& context) const {
  context.set_dim("past", std::ssize(cache));
  context.set_dim("seq", std::ssize(x));
}

void RangedBuffers::bind(Context& context) {
  context.bind_input("cache", cache);
  context.bind_input("x", x);
  context.bind_output("all", all);
  context.bind_output("next", next);
}

void check_ranged_runs(const detc_context_options& options) {
  Context context(RangedBundle().load(), options);
  for (const auto& [past, seq] : kRangedSizes) {
    INFO("past=", past, ", seq=", seq);
    RangedBuffers buffers(past, seq);
    buffers.bind(context);
    buffers.set_dims(context);
    context.run();
    CHECK(buffers.are_right());
    context.bind_output("next", buffers.cache);
    context.run();
    CHECK((buffers.cache == buffers.right_next));
  }

  // Each has more room than any run needs.
  constexpr float kUntouched = -77;
  std::vector<float> cache(1000), x(1000), all(1000);
  context.bind_input("cache", cache);
  context.bind_input("x", x);
  context.bind_output("all", all);
  context.bind_output("next", cache);
  for (const auto& [past, seq] : kRangedSizes) {
    INFO("past=", past, ", seq=", seq);
    RangedBuffers wanted(past, seq);
    const auto padded = [](std::vector<float> values) {
      values.resize(1000, float{kUntouched});
      return values;
    };
    std::ranges::copy(padded(wanted.cache), cache.begin());
    std::ranges::copy(wanted.x, x.begin());
    std::ranges::fill(all, kUntouched);
    wanted.set_dims(context);
    context.run();
    CHECK((all == padded(wanted.right_all)));
    CHECK((cache == padded(wanted.right_next)));
  }
}

}  // namespace detc::test
