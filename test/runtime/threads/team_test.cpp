#include "runtime/cpu/team.h"
#include "runtime/cpu/threads.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <fstream>
#include <latch>
#include <thread>

#include "ranged_fixture.h"
#include "runtime/cpu/brevity.h"
#include "runtime/cpu/waves.h"
#include "steps_checks.h"

namespace detc::test {
namespace {

using cpu::Team;

/// Launches `body(first, last, seat)` on a team whose scratch is `seats`, a byte for each.
struct Crew {
  explicit Crew(int threads) : seats(threads), team(threads, seats.data(), 1) {}

  template <class Body>
  void launch(int64_t tasks, Body body) {
    void* arguments[] = {&body, seats.data()};
    const CpuKernel kernel = [](void* const* given, int64_t first, int64_t last, void* scratch) {
      const auto seat = static_cast<std::byte*>(scratch) - static_cast<std::byte*>(given[1]);
      (*static_cast<Body*>(given[0]))(first, last, seat);
    };
    team.launch(kernel, arguments, tasks);
  }

  std::vector<std::byte> seats;
  Team team;
};

/// Whether, over many launches, each task ran once and saw all of the launch before.
bool keeps_count(int threads) {
  Crew crew(threads);
  std::vector<int> counts(100);
  std::vector<int> expected(100);
  std::vector<int64_t> per_seat(threads);
  for (int64_t launch = 0; launch < 300; ++launch) {
    const int64_t tasks = 1 + launch * 37 % 100;
    crew.launch(tasks, [&](int64_t first, int64_t last, int64_t seat) {
      for (int64_t task = first; task < last; ++task) ++counts[task];
      ++per_seat[seat];  // A race, unless a seat has one thread at a time.
      if (launch % 16 == 0) std::this_thread::yield();
    });
    for (int64_t task = 0; task < tasks; ++task) ++expected[task];
    if (counts != expected) return false;
    if (launch % 50 == 0) crew.team.rest();
  }
  return true;
}

template <class Body>
int count_successes(int threads, Body body) {
  std::atomic<int> successes = 0;
  std::vector<std::jthread> callers(threads);
  for (int i = 0; i < threads; ++i) callers[i] = std::jthread([&, i] { successes += body(i); });
  callers.clear();
  return successes;
}

int count_workers() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name == "detc-worker";
  }
  return count;
}

TEST_CASE("sixteen teams share one pool") {
  const int before = count_workers();
  std::vector<std::unique_ptr<Crew>> crews(16);
  for (auto& crew : crews) crew = std::make_unique<Crew>(3);
  CHECK(count_workers() >= 2);
  CHECK(count_workers() <= std::max({before, 2, cpu::available_cpus() - 1}));
}

TEST_CASE("each task runs exactly once") {
  for (int threads : {1, 2, 3, 8}) CHECK(keeps_count(threads));
  CHECK(count_successes(6, [](int i) { return keeps_count(2 + i % 3); }) == 6);
}

TEST_CASE("more tasks than 32 bits count are all run") {
  constexpr int64_t kTasks = (int64_t{1} << 40) + 7;
  std::atomic<int64_t> total = 0;
  Crew(3).launch(kTasks, [&](int64_t first, int64_t last, int64_t) { total += last - first; });
  CHECK(total.load() == kTasks);
}

TEST_CASE("as many threads as were asked for take part, awake or asleep") {
  const int threads = cpu::available_cpus() + 3;
  std::fesetround(FE_UPWARD);  // New threads inherit this.
  Crew crew(threads);
  std::fesetround(FE_TONEAREST);
  for (int pause_ms : {0, 0, 1, 1, 1, 20}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    std::latch all_here(threads);
    std::vector<float> sums(threads);
    crew.launch(threads, [&](int64_t, int64_t, int64_t seat) {
      all_here.arrive_and_wait();
      const volatile float tiny = 1e-20F;
      sums[seat] = 1 + tiny;
    });
    CHECK(std::ranges::count(sums, 1.0F) == threads);
  }
}

TEST_CASE("a launch does not wait for workers that are held up elsewhere") {
  Crew free(2);
  const int threads = count_workers() + 1;
  std::latch all_held(threads + 1);
  std::latch released(1);
  const std::jthread holder([&] {
    Crew(threads).launch(threads, [&](int64_t, int64_t, int64_t) {
      all_held.count_down();
      released.wait();
    });
  });
  all_held.arrive_and_wait();
  int64_t by_caller = 0;
  free.launch(100, [&](int64_t first, int64_t last, int64_t seat) {
    if (seat == 0) by_caller += last - first;
  });
  released.count_down();
  CHECK(by_caller == 100);
}

using Waves = std::vector<std::vector<size_t>>;

Waves lists_of(cpu::Waves& waves) {
  Waves lists;
  for (const cpu::Wave wave : waves.current()) lists.emplace_back(wave.begin(), wave.end());
  return lists;
}

/// Those of variant 0, after it has first been arranged for its upper bounds.
Waves waves_of(const TestBundle& bundle, int threads, const DimValues& dims = {}) {
  const Variant& variant = bundle.manifest.variants[0];
  const Plan& plan = variant.targets.at(bundle.cpu_target);
  runtime::ArgumentTable arguments(variant, plan, {});
  cpu::Waves waves(arguments, 0, threads);
  waves.current();
  arguments.resize(runtime::Sizes(variant, dims));
  arguments.update(0);
  return lists_of(waves);
}

TEST_CASE("unordered launches share a wave, if they are small but not trivial") {
  const Waves listed = {{0}, {1}, {2}, {3}, {4}};
  TestBundle bundle;
  Plan& plan = bundle.plan(bundle.cpu_target);
  CHECK(waves_of(bundle, 4) == Waves{{0, 1, 4}, {2}, {3}});
  CHECK(waves_of(bundle, 1) == listed);
  plan.launches[1].tasks = 1000;
  CHECK(waves_of(bundle, 4) == Waves{{0, 4}, {1}, {2}, {3}});
  for (Launch& launch : plan.launches) launch.flops = 100;
  CHECK(waves_of(bundle, 4) == listed);
}

TEST_CASE("waves follow the real sizes, and leave out the launches that have no tasks") {
  const RangedBundle bundle;
  CHECK(waves_of(bundle, 4, {{"past", 9}, {"seq", 100}}) == Waves{{1, 4}, {2}, {3}});
  CHECK(waves_of(bundle, 4, {{"past", 9}, {"seq", 9}}) == Waves{{1}, {2}, {3}, {4}});
  CHECK(waves_of(bundle, 4, {{"past", 0}, {"seq", 8}}) == Waves{{0}, {2}, {4}});
  CHECK(waves_of(bundle, 2, {{"past", 0}, {"seq", 9}}) == Waves{{1}, {2}, {4}});
}

TEST_CASE("a loop keeps its waves until a launch's work doubles, halves, starts or ends") {
  using Bundled = StepsBundle;
  StepsBundle bundle;
  Launch side = fold(Bundled::kSeed, Bundled::kSeed, Bundled::kRight, bundle.found("k", 100), 1);
  side.task_formula = Formula::parse("1 - (turn == 5)");
  bundle.write_steps({bundle.loop("turn", "9", 9, [&] {
    return Steps{
        bundle.stage({fold(Bundled::kSeed, Bundled::kSeed, Bundled::kLeft, "turn"), side})};
  })});
  runtime::ArgumentTable arguments(bundle.variant(), bundle.plan(bundle.cpu_target), {});
  cpu::Waves waves(arguments, 0, 2);
  const auto waves_at = [&](int64_t turn, int64_t k) {
    runtime::FormulaTable& formulas = arguments.formulas();
    formulas.sizes()[formulas.dim("turn")] = turn;
    formulas.sizes()[formulas.dim("k")] = k;
    arguments.update(0);
    return lists_of(waves);
  };
  // Sharing pays from k=20 up.
  CHECK(waves_at(0, 25) == Waves{{0, 1}});
  CHECK(waves_at(1, 15) == Waves{{0, 1}});
  CHECK(waves_at(2, 12) == Waves{{0}, {1}});
  CHECK(waves_at(3, 22) == Waves{{0}, {1}});
  CHECK(waves_at(5, 22) == Waves{{0}});
  CHECK(waves_at(6, 22) == Waves{{0, 1}});
}

/// It advances only when a test says so.
struct TestClock {
  static std::chrono::nanoseconds now() { return elapsed; }
  static inline std::chrono::nanoseconds elapsed;
};

TEST_CASE("a launch in a loop runs alone if it looks brief, and for as long as it is") {
  cpu::Brevity<TestClock> brevity;
  // How many of these turns run alone, if each takes that long there.
  const auto alone_of = [&](int turns, int64_t tasks, double estimate, int nanoseconds) {
    int alone = 0, said = 0;
    const auto run = [&] {
      TestClock::elapsed += std::chrono::nanoseconds(nanoseconds);
      ++alone;
    };
    for (; turns > 0; --turns)
      said += brevity.runs_alone(tasks, [&] { return estimate; }, run) ? 1 : 0;
    CHECK(said == alone);
    return alone;
  };
  CHECK(alone_of(100, 2, 5, 10) == 0);
  CHECK(alone_of(100, 1000, 0, 10) == 0);
  CHECK(alone_of(1, 3, 0, 50'000) == 1);
  CHECK(alone_of(640, 3, 0, 10) == 640);
  // The estimate is wrong: two trials, then one after every 640 turns.
  CHECK(alone_of(642, 3, 0, 10'000) == 2);
  CHECK(alone_of(641, 3, 0, 10'000) == 1);
  CHECK(alone_of(100, 3, 0, 10) == 100);
}

TEST_CASE("random steps run on several threads") { check_random_steps({.threads = 3}); }

TEST_CASE("a job runs each task of each of its launches once") {
  std::vector<std::vector<int>> counts;
  for (const int tasks : {1, 1, 7, 2, 30}) counts.emplace_back(tasks);
  std::vector<void*> arguments(counts.size());
  cpu::Job job;
  for (size_t i = 0; i < counts.size(); ++i) {
    arguments[i] = counts[i].data();
    const CpuKernel count = [](void* const* given, int64_t first, int64_t last, void*) {
      for (int64_t task = first; task < last; ++task) ++static_cast<int*>(given[0])[task];
    };
    job.add(count, &arguments[i], std::ssize(counts[i]));
  }
  void* const argument = &job;
  for (int threads = 1; threads <= 5; ++threads) {
    Crew(threads).team.launch(cpu::Job::run, &argument, job.tasks());
  }
  for (const std::vector<int>& own : counts) CHECK(own == std::vector(own.size(), 5));
}

TEST_CASE("sixteen contexts run one bundle at once") {
  const Bundle bundle = TestBundle().load();
  const auto run_often = [&](int i) {
    Context context(bundle, {.threads = 1 + i % 4, .variant = size_t(i % 3)});
    for (int run = 0; run < 20; ++run) {
      Buffers buffers(kSizes[i % 3], static_cast<float>(run));
      buffers.bind(context);
      context.run();
      if (!buffers.are_right()) return false;
    }
    return true;
  };
  CHECK(count_successes(16, run_often) == 16);
}

}  // namespace
}  // namespace detc::test
