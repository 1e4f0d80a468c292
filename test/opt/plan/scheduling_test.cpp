#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "opt/plan/memory.h"
#include "opt/plan/streams.h"
#include "runtime/verify/ordering.h"

namespace detc::test {
namespace {

using Numbers = std::vector<int64_t>;

/// A plan in which launch `i` writes buffer `i`.
struct Sketch {
  int64_t add(bool earns, const Numbers& operands = {}, int64_t bytes = 1024, double time = 5) {
    const int64_t id = std::ssize(plan.launches);
    plan.buffers.push_back({.bytes = bytes});
    Launch& launch = plan.launches.emplace_back(Launch{.arguments = {{id, true}}});
    for (const int64_t operand : operands) launch.arguments.push_back({operand});
    costs.push_back({time, earns});
    return id;
  }
  int64_t gemm(const Numbers& operands = {}) { return add(true, operands); }
  int64_t loop(const Numbers& operands = {}) { return add(false, operands); }

  /// Returns each launch's stream.
  Numbers schedule(int limit = 4) {
    schedule_streams(plan, costs, limit);
    plan_memory(plan);
    Numbers streams;
    for (const Launch& launch : plan.launches) streams.push_back(launch.stream);
    return streams;
  }

  bool has_race() const { return !find_races({}, plan).empty(); }

  Plan plan;
  std::vector<LaunchCost> costs;
};

/// Each launch reads up to three of the `reach` before it.
Sketch random_sketch(uint64_t seed, int64_t count, int64_t reach) {
  std::mt19937_64 random(seed);
  const auto below = [&](int64_t bound) { return int64_t(random() % bound); };
  Sketch sketch;
  for (int64_t i = 0; i < count; ++i) {
    Numbers operands(i == 0 ? 0 : below(4));
    for (int64_t& operand : operands) operand = i - 1 - below(std::min(i, reach));
    const bool earns = below(2) == 0;
    const int64_t bytes = 1 + below(5000);
    sketch.add(earns, operands, bytes, double(1 + below(20)));
  }
  return sketch;
}

Sketch towers(int count, int height) {
  Sketch sketch;
  const int64_t root = sketch.loop();
  Numbers tops(count, root);
  for (int64_t& top : tops) {
    for (int floor = 0; floor < height; ++floor) top = sketch.loop({sketch.gemm({top})});
  }
  sketch.loop(tops);
  return sketch;
}

TEST_CASE("independent GEMMs get different streams, and other launches stay with an operand") {
  Sketch sketch;
  const int64_t a = sketch.gemm(), b = sketch.gemm();
  sketch.gemm({sketch.loop({a, sketch.loop({b})})});
  CHECK(sketch.schedule() == Numbers{0, 1, 1, 1, 1});
  CHECK(sketch.plan.streams == 2);
  for (const int64_t i : {0, 1, 2, 4}) CHECK(sketch.plan.launches[i].waits.empty());
  CHECK(sketch.plan.launches[3].waits == Numbers{a});
}

TEST_CASE("dependent GEMMs, and launches that earn no stream, use one") {
  Sketch sketch;
  sketch.gemm({sketch.loop({sketch.gemm()}), sketch.loop(), sketch.loop()});
  CHECK(sketch.schedule() == Numbers(5, 0));
  CHECK(sketch.plan.streams == 1);
}

TEST_CASE("a launch that reads only inputs goes to the GEMM that needs it") {
  Sketch sketch;
  for (int i = 0; i < 3; ++i) sketch.gemm({sketch.loop({sketch.loop()})});
  CHECK(sketch.schedule() == Numbers{0, 0, 0, 1, 1, 1, 2, 2, 2});
}

TEST_CASE("more towers than streams are shared out evenly") {
  Sketch sketch = towers(6, 3);
  const Numbers streams = sketch.schedule(3);
  for (const int stream : {0, 1, 2}) CHECK(std::ranges::count(streams, stream) >= 12);
  CHECK(sketch.plan.launches.back().waits.size() == 2);
  CHECK(sketch.schedule(1) == Numbers(streams.size(), 0));
  CHECK(sketch.plan.launches.back().waits.empty());
}

TEST_CASE("a launch that fills the device earns no stream") {
  const auto earns = [](int64_t tasks, int64_t flops, bool candidate, const Target& target) {
    const Launch launch{.tasks = tasks, .threads = target.is_gpu() ? 256 : 1, .flops = flops};
    return estimate_cost({}, launch, candidate, target).earns_stream;
  };
  for (const Target& target : resolve_targets({"x86-64-v3", "sm_80"})) {
    CHECK(earns(4, 1000, true, target));
    CHECK(!earns(4096, 1000, true, target));
    CHECK(!earns(4, 1000, false, target));
    CHECK(earns(1, 1 << 30, false, target) == !target.is_gpu());
  }
}

TEST_CASE("given enough streams, GEMMs on one stream always depend on each other") {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Sketch sketch = random_sketch(seed, 32, 8);
    const Numbers streams = sketch.schedule(32);
    std::vector<uint64_t> ancestors(32), earners(32);
    for (size_t i = 0; i < 32; ++i) {
      ancestors[i] = uint64_t{1} << i;
      for (const Argument& argument : sketch.plan.launches[i].arguments) {
        ancestors[i] |= ancestors[argument.buffer];
      }
      if (!sketch.costs[i].earns_stream) continue;
      REQUIRE((earners[streams[i]] & ~ancestors[i]) == 0);
      earners[streams[i]] |= uint64_t{1} << i;
    }
  }
}

TEST_CASE("random plans have no race, and have one without any one of their waits") {
  int removed = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    INFO("seed ", seed);
    Sketch sketch = random_sketch(seed, 40, 10);
    sketch.schedule(int(1 + seed % 5));
    REQUIRE(!sketch.has_race());
    CHECK(sketch.plan.arena_bytes >= sketch.plan.arena_lower_bound);
    for (Launch& launch : sketch.plan.launches) {
      const Numbers waits = launch.waits;
      for (const int64_t wait : waits) {
        std::erase(launch.waits, wait);
        REQUIRE(sketch.has_race());
        launch.waits = waits;
        ++removed;
      }
    }
  }
  CHECK(removed > 500);
}

TEST_CASE("memory is reused along a stream, and not between streams that run at once") {
  Sketch sketch = towers(4, 10);
  sketch.schedule(1);
  CHECK(sketch.plan.arena_lower_bound == 5 * 1024);
  CHECK(sketch.plan.arena_bytes <= 6 * 1024);
  sketch.schedule(4);
  CHECK(sketch.plan.arena_bytes >= 8 * 1024);
  CHECK(sketch.plan.arena_bytes <= 10 * 1024);
  CHECK(!sketch.has_race());
}

TEST_CASE("plans of 20,000 launches have no race, and still reuse memory") {
  Sketch tall = towers(4, 2500);
  tall.schedule();
  CHECK(!tall.has_race());
  CHECK(tall.plan.arena_bytes <= 10 * 1024);
  for (const int64_t reach : {10, 20'000}) {
    Sketch sketch = random_sketch(1, 20'000, reach);
    sketch.schedule();
    CHECK(!sketch.has_race());
    CHECK(sketch.plan.arena_bytes < sketch.plan.arena_lower_bound * (reach == 10 ? 50 : 2));
  }
}

TEST_CASE("a ranged launch is weighed in the middle of the sizes at which it runs") {
  const Target target = resolve_targets({"sm_80"})[0];
  const auto earns = [&](const char* tasks) {
    const Launch launch{.tasks = 1 << 14, .threads = 128, .task_formula = Formula::parse(tasks)};
    return estimate_cost({}, launch, true, target, {{"n", {0, 1 << 14}}}).earns_stream;
  };
  CHECK(earns("n"));
  CHECK_FALSE(earns("n * (4096 <= n)"));
}

}  // namespace
}  // namespace detc::test
