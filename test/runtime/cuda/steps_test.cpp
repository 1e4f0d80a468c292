#include <doctest/doctest.h>

#include "application.h"
#include "runtime/cuda/graph_layout.h"
#include "steps_checks.h"

namespace detc::test {
namespace {

using namespace cuda;
using Totals = std::map<std::string, uint64_t>;

/// What the stand-in counts during `action`, without the totals that stay 0.
Totals totals_of(const std::function<void()>& action) {
  static auto* const total = reinterpret_cast<Result (*)(const char*, uint64_t*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cudasimTotal"));
  REQUIRE((total != nullptr));
  const std::pair<const char*, const char*> names[] = {
      {"kernels", "kernels"},
      {"cuLaunchKernel", "direct"},
      {"cuGraphLaunch", "replays"},
      {"cuGraphExecKernelNodeSetParams_v2", "updates"},
      {"cuGraphNodeSetEnabled", "switches"},
      {"bytes_to_host", "bytes_to_host"},
      {"cuStreamSynchronize", "waits"},
      {"cuEventSynchronize", "waits"},
      {"cuCtxSynchronize", "waits"},
      {"cuMemAlloc_v2", "allocations"},
      {"cuMemHostAlloc", "allocations"},
      {"cuEventCreate", "allocations"},
      {"cuGraphInstantiateWithFlags", "allocations"}};
  Totals totals;
  const auto add = [&](int sign) {
    for (const auto& [name, key] : names) {
      uint64_t count = 0;
      check(total(name, &count), "count");
      totals[key] += sign * count;
    }
  };
  add(-1);
  action();
  add(1);
  std::erase_if(totals, [](const auto& entry) { return entry.second == 0; });
  return totals;
}

/// A context whose words are device memory, with 7 in "seed".
struct OnDevice {
  explicit OnDevice(const StepsBundle& files, int direct = 0)
      : context(on_gpu(files.load(), direct)) {
    context.bind_input("seed", DETC_U64, Application::at(word(7)), 8, DETC_MEMORY_DEVICE);
    context.bind_output("state", DETC_U64, Application::at(state), 8, DETC_MEMORY_DEVICE);
    give(2);
  }

  DevicePointer word(uint64_t value) {
    const DevicePointer to = app.reserve(8);
    check(driver().cuMemcpyHtoDAsync(to, &value, 8, app.stream.get()), "upload");
    return to;
  }
  void give(uint64_t value) {
    context.bind_input("given", DETC_U64, Application::at(word(value)), 8, DETC_MEMORY_DEVICE);
  }
  Totals enqueue() {
    return totals_of([&] { context.enqueue(app.stream.get()); });
  }
  uint64_t result() const {
    uint64_t value = 0;
    check(driver().cuMemcpyDtoHAsync(&value, state, 8, app.stream.get()), "download");
    check(driver().cuStreamSynchronize(app.stream.get()), "download");
    return value;
  }

  Application app;
  Context context;
  DevicePointer state = word(0);
};

TEST_CASE("steps run and stop, in graphs and directly") {
  for (const int direct : {0, 1})
    check_steps({.device = DETC_DEVICE_CUDA, .no_cuda_graph = direct});
}

TEST_CASE("random steps run, in graphs and directly") {
  for (const int direct : {0, 1}) {
    check_random_steps({.device = DETC_DEVICE_CUDA, .no_cuda_graph = direct});
  }
}

TEST_CASE("timing on the GPU follows the steps") { check_timing_of_steps(runtime::Device::Cuda); }

TEST_CASE("a counted loop is one graph, which makes no trip to the host") {
  const CountedBundle files;
  OnDevice gpu(files);
  // Each node is given its arguments once, and each turn disables a side of its branch.
  Totals first = gpu.enqueue();
  CHECK(first.extract("updates").mapped() <= 402);
  CHECK(first == Totals{{"kernels", 402}, {"replays", 1}, {"switches", 100}});
  CHECK(gpu.enqueue() == Totals{{"kernels", 402}, {"replays", 1}});
  CHECK(gpu.result() == files.state_after(7, 2, {{"n", 100}}));

  // The two nodes before the turns are given n.
  gpu.context.set_dim("n", 90);
  CHECK(gpu.enqueue() ==
        Totals{{"kernels", 362}, {"replays", 1}, {"switches", 40}, {"updates", 2}});
  gpu.give(5);
  CHECK(gpu.enqueue() == Totals{{"kernels", 362}, {"replays", 1}, {"updates", 92}});
  CHECK(gpu.result() == files.state_after(7, 5, {{"n", 90}}));

  // Most of the graph would be disabled.
  gpu.context.set_dim("n", 10);
  CHECK(gpu.enqueue() == Totals{{"direct", 42}, {"kernels", 42}});
  CHECK(gpu.result() == files.state_after(7, 5, {{"n", 10}}));
}

TEST_CASE("a counted loop that no graph holds makes no trip to the host either") {
  const CountedBundle files(kMostTurnNodes);
  for (const int direct : {0, 1}) {
    OnDevice gpu(files, direct);
    gpu.context.set_dim("n", 30);
    CHECK(gpu.enqueue() == Totals{{"direct", 122}, {"kernels", 122}});
    CHECK(gpu.result() == files.state_after(7, 2, {{"n", 30}}));
  }
}

TEST_CASE("graphs hold turns up to the limit, and end at what a run measures") {
  using Bundled = StepsBundle;
  using Sizes = std::vector<size_t>;
  // The number of stages in each graph of: 8 launches, a loop of 8 launches, and 8 more.
  const auto layout_of = [](int64_t turns, bool measures) {
    StepsBundle files;
    const auto eight = [&] {
      return files.stage(std::vector(8, countdown(Bundled::kSeed, Bundled::kLeft)));
    };
    Steps steps = {eight(),
                   files.loop("turn", to_string(turns), turns, [&] { return Steps{eight()}; })};
    if (measures) steps.push_back({step::Measure{files.found("m", 9), Bundled::kLeft}});
    steps.push_back(eight());
    files.write_steps(steps);
    Sizes sizes;
    for (const GraphLayout& layout : lay_out_graphs({files.variant(), files.plan(), {}})) {
      sizes.push_back(layout.stages.size());
    }
    return sizes;
  };
  constexpr size_t kMost = kMostTurnNodes / 8 + 1;
  CHECK(layout_of(kMost, false) == Sizes{kMost + 2});
  CHECK(layout_of(kMost + 1, false) == Sizes{1, 1, 1});
  CHECK(layout_of(kMostTurns, false) == Sizes{1, 1, 1});
  CHECK(layout_of(5, true) == Sizes{6, 1});
}

TEST_CASE("neighbouring Measures share a wait, and a branch that is not taken launches nothing") {
  const BranchBundle files;
  OnDevice gpu(files);
  // The long branch gets its graph's arguments once they have stayed the same for two runs.
  CHECK(gpu.enqueue() ==
        Totals{{"bytes_to_host", 16}, {"direct", 13}, {"kernels", 13}, {"waits", 1}});
  CHECK(gpu.enqueue().at("updates") == 10);
  CHECK(
      gpu.enqueue() ==
      Totals{{"bytes_to_host", 16}, {"direct", 3}, {"kernels", 13}, {"replays", 1}, {"waits", 1}});
  CHECK(gpu.result() == files.state_after(7, 2, {}));
  gpu.give(1);
  CHECK(gpu.enqueue() ==
        Totals{{"bytes_to_host", 16}, {"direct", 4}, {"kernels", 4}, {"waits", 1}});
  CHECK(gpu.result() == files.state_after(7, 1, {}));
}

TEST_CASE("only the real bytes of an output come back, and its shape is known after enqueue") {
  OnDevice gpu{GrowingBundle()};
  std::vector<float> x(80), rows(80);
  gpu.context.bind_input("x", x);
  gpu.context.bind_output("rows", rows);
  gpu.give(4);
  const Totals totals = gpu.enqueue();
  CHECK((gpu.context.output_shape("rows") == Dims{4, 3}));
  CHECK(totals.at("waits") == 4);
  CHECK(totals.at("bytes_to_host") == 4 * 8 + 4 * 3 * 4);
  gpu.context.wait();
  CHECK((rows[11] == 12 && rows[12] == 0));
}

TEST_CASE("a counted loop can be captured, and keeps its count") {
  const CountedBundle files;
  OnDevice gpu(files);
  gpu.context.set_dim("n", 9);
  const auto graph = gpu.app.capture([&] { CHECK(gpu.enqueue() == Totals{{"direct", 38}}); });
  gpu.context.set_dim("n", 3);
  check(driver().cuGraphLaunch(graph.get(), gpu.app.stream.get()), "launch");
  CHECK(gpu.result() == files.state_after(7, 2, {{"n", 9}}));
}

TEST_CASE("a capture gets nothing of a plan that measures, or of a run that would stop") {
  const auto check_unharmed = [](const StepsBundle& files, const std::string& message) {
    OnDevice gpu(files);
    const auto graph = gpu.app.capture(
        [&] { check_refusal([&] { gpu.context.enqueue(gpu.app.stream.get()); }, message); });
    CHECK(totals_of([&] { driver().cuGraphLaunch(graph.get(), gpu.app.stream.get()); }) ==
          Totals{{"replays", 1}});
  };
  check_unharmed(BranchBundle(), R"(capturing stream: the size "choice" depends on data)");
  CountedBundle guarded;
  Steps steps = guarded.plan().steps;
  steps.push_back({Requirement{Formula::parse("n <= 3")}});
  guarded.write_steps(steps);
  check_unharmed(guarded, "does not hold at n=100");
}

}  // namespace
}  // namespace detc::test
