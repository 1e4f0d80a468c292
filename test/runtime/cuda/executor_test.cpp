#include <doctest/doctest.h>

#include <thread>

#include "application.h"
#include "support/text.h"

namespace detc::test {
namespace {

using namespace cuda;

TEST_CASE("every variant runs from host buffers, as a graph and directly") {
  const Bundle bundle = TestBundle().load();
  for (int direct : {0, 1}) {
    Context context = on_gpu(bundle, direct);
    for (size_t variant : {2, 0, 1, 0, 2}) {
      context.select_variant(variant);
      Buffers buffers(kSizes[variant], static_cast<float>(variant + 1));
      buffers.bind(context);
      context.run();
      CHECK(buffers.are_right());
      context.bind_output("next", buffers.state);
      context.run();
      CHECK((buffers.state == buffers.right_next));
    }
  }
}

TEST_CASE("device buffers are rebound while runs are in flight on the caller's stream") {
  const Bundle bundle = TestBundle().load();
  for (int direct : {0, 1}) {
    Application app;
    Context context = on_gpu(bundle, direct);
    const Buffers cases[] = {Buffers(kSizes[0], 1), Buffers(kSizes[0], 2), Buffers(kSizes[0], 3)};
    std::vector<std::pair<DevicePointer, DevicePointer>> results;
    for (const Buffers& buffers : cases) {
      const DevicePointer state = app.upload(buffers.state);
      results.emplace_back(app.bind(context, app.upload(buffers.x), state), state);
      context.enqueue(app.stream.get());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      CHECK((app.download(results[i].first) == cases[i].right_y));
      CHECK((app.download(results[i].second) == cases[i].right_next));
    }
    const auto* misaligned = reinterpret_cast<void*>(results[0].first + 4);
    check_refusal([&] { context.bind_input("x", DETC_F32, misaligned, 1024, DETC_MEMORY_DEVICE); },
                  "aligned to 16");
  }
}

TEST_CASE("one context's runs on different streams follow one another") {
  Application app;
  // Directly, because the driver itself orders the launches of one graph.
  Context context = on_gpu(TestBundle().load(), 1);
  const Stream other = make_stream(app.gpu, kStreamNonBlocking);
  const std::vector<float> ones(kSizes[0], 1);
  const DevicePointer state = app.upload(ones);
  app.bind(context, app.upload(ones), state);
  for (CUstream_st* stream : {app.stream.get(), other.get(), {}, other.get()}) {
    context.enqueue(stream);
  }
  context.wait();
  CHECK((app.download(state) == std::vector<float>(kSizes[0], 5)));
}

TEST_CASE("a run can be captured in the caller's graph") {
  Application app;
  Context context = on_gpu(TestBundle().load());
  Buffers buffers;
  buffers.bind(context);
  context.run();
  const DevicePointer x = app.upload(buffers.x);
  const DevicePointer state = app.upload(buffers.state);
  Context staged = on_gpu(TestBundle().load());
  buffers.bind(staged);
  const DevicePointer y = app.bind(context, x, state);

  const auto graph = app.capture([&] {
    check_refusal([&] { staged.enqueue(app.stream.get()); }, "must be device memory");
    context.enqueue(app.stream.get());
  });
  CHECK((app.download(state) == buffers.state));

  check(driver().cuGraphLaunch(graph.get(), app.stream.get()), "launch");
  CHECK((app.download(y) == buffers.right_y));
  CHECK((app.download(state) == buffers.right_next));
}

TEST_CASE("one context runs at every size from host buffers, as a graph and directly") {
  for (int direct : {0, 1})
    check_ranged_runs({.device = DETC_DEVICE_CUDA, .no_cuda_graph = direct});
}

TEST_CASE("runs that are in flight keep their sizes") {
  const Bundle bundle = RangedBundle().load();
  for (int direct : {0, 1}) {
    Application app;
    Context context = on_gpu(bundle, direct);
    std::vector<std::pair<DevicePointer, std::vector<float>>> results;
    for (const auto& [past, seq] : kRangedSizes) {
      const RangedBuffers buffers(past, seq);
      results.emplace_back(app.bind(context, buffers), buffers.right_all);
      context.enqueue(app.stream.get());
    }
    for (const auto& [all, right] : results) CHECK((app.download(all, right.size()) == right));
  }
}

TEST_CASE("a captured run keeps its sizes") {
  Application app;
  Context context = on_gpu(RangedBundle().load());
  const RangedBuffers captured(0, 5), later(70, 70);
  const DevicePointer first = app.bind(context, captured);
  const auto graph = app.capture([&] { context.enqueue(app.stream.get()); });
  const DevicePointer second = app.bind(context, later);
  context.enqueue(app.stream.get());
  check(driver().cuGraphLaunch(graph.get(), app.stream.get()), "launch");
  CHECK((app.download(first, 5) == captured.right_all));
  CHECK((app.download(second, 140) == later.right_all));
}

TEST_CASE("the stand-in faults on the first element past the real end of a device buffer") {
  Application app;
  Context context = on_gpu(RangedBundle().load());
  const RangedBuffers buffers(3, 6);
  app.bind(context, buffers);
  const DevicePointer too_short = app.upload(std::vector<float>(5));
  context.bind_input("x", DETC_F32, Application::at(too_short), 24, DETC_MEMORY_DEVICE);
  context.enqueue(app.stream.get());
  check_refusal([&] { context.wait(); }, "CUDA_ERROR_ILLEGAL_ADDRESS", DETC_SYSTEM_ERROR);
}

TEST_CASE("a failed check fails its run alone, as a graph and directly") {
  for (int direct : {0, 1})
    check_failed_checks({.device = DETC_DEVICE_CUDA, .no_cuda_graph = direct});
}

TEST_CASE("a wait reports a failed check of any run since the last, also of another variant") {
  TestBundle files;
  files.add_checks();
  Context context = on_gpu(files.load());
  Buffers small(kSizes[0]);
  Buffers large(kSizes[1]);
  const int64_t good[] = {1};
  const int64_t bad[] = {300};
  small.bind(context);
  for (const int64_t* id : {good, bad, good}) {
    context.bind_input("id", DETC_I64, id, sizeof *id);
    context.enqueue(nullptr);
  }
  context.select_variant(1);
  large.bind(context);  // This waits for the runs, to enlarge its copies.
  context.bind_input("id", good);
  context.enqueue(nullptr);
  check_refusal([&] { context.wait(); }, "the value 300, which is outside its range [0, 256)");
  CHECK(large.are_right());
  context.wait();
  context.run();
}

TEST_CASE("a wait reports a failed check in the caller's graph, at each launch") {
  Application app;
  TestBundle files;
  files.add_checks();
  Context context = on_gpu(files.load());
  const Buffers buffers;
  app.bind(context, app.upload(buffers.x), app.upload(buffers.state));
  const DevicePointer id = app.reserve();
  context.bind_input("id", DETC_I64, reinterpret_cast<void*>(id), 8, DETC_MEMORY_DEVICE);
  const auto graph = app.capture([&] { context.enqueue(app.stream.get()); });
  context.select_variant(1);
  const auto replay_with = [&](int64_t value) {
    check(driver().cuMemcpyHtoDAsync(id, &value, sizeof value, app.stream.get()), "upload");
    check(driver().cuGraphLaunch(graph.get(), app.stream.get()), "launch");
    check(driver().cuStreamSynchronize(app.stream.get()), "launch");
    context.wait();
  };
  replay_with(5);
  check_refusal([&] { replay_with(999); }, "the value 999");
  replay_with(6);
  check_refusal([&] { replay_with(256); }, "the value 256");
}

TEST_CASE("contexts on several threads share one bundle") {
  const Bundle bundle = TestBundle().load();
  std::vector<Buffers> cases(4);
  std::vector<std::jthread> threads(cases.size());
  for (int i = 0; i < std::ssize(cases); ++i) {
    threads[i] = std::jthread([&, i] {
      Context context = on_gpu(bundle, i % 2);
      cases[i].bind(context);
      for (int run = 0; run < 5; ++run) context.run();
    });
  }
  threads.clear();
  for (const Buffers& buffers : cases) CHECK(buffers.are_right());
}

TEST_CASE("the newest target that the GPU can run is chosen") {
  TestBundle bundle;
  const std::string own = cat("sm_", GpuInfo(0).capability);
  for (const std::string& target : {own, std::string("sm_990"), std::string("sm_75")}) {
    bundle.manifest.code[target] = "sm_80.ptx";
    for (Variant& variant : bundle.manifest.variants) {
      variant.targets[target] = variant.targets["sm_80"];
    }
  }
  bundle.write();
  const auto target_of = [&](const char* asked) -> std::string {
    return Context(bundle.load(), {.device = DETC_DEVICE_AUTO, .target = asked}).target();
  };
  CHECK(target_of(nullptr) == own);
  CHECK(target_of("sm_80") == "sm_80");
  CHECK(target_of(bundle.cpu_target.c_str()) == bundle.cpu_target);
  check_refusal([&] { target_of("sm_990"); }, "cannot run sm_990");
}

TEST_CASE("PTX that is too new for the driver gives way to the next target, and then to the CPU") {
  TestBundle bundle;
  bundle.files["new.ptx"] = replaced(bundle.files["sm_80.ptx"], "7.0", "99.0");
  bundle.manifest.code["sm_80"] = "new.ptx";
  bundle.manifest.code["sm_75"] = bundle.manifest.code["sm_70"] = "sm_80.ptx";
  for (Variant& variant : bundle.manifest.variants) {
    variant.targets["sm_75"] = variant.targets["sm_70"] = variant.targets["sm_80"];
  }
  bundle.write();
  for (const detc_device device : {DETC_DEVICE_CUDA, DETC_DEVICE_AUTO}) {
    Context context(bundle.load(), {.device = device});
    CHECK(std::string(context.target()) == "sm_75");
    CHECK(std::string(context.fallback_reason()).empty());
    Buffers buffers;
    buffers.bind(context);
    context.run();
    CHECK(buffers.are_right());
    check_refusal([&] { Context(bundle.load(), {.device = device, .target = "sm_80"}); },
                  "new.ptx: the NVIDIA driver is too old", DETC_SYSTEM_ERROR);
  }
  bundle.manifest.code["sm_75"] = bundle.manifest.code["sm_70"] = "new.ptx";
  bundle.write();
  check_fallback(bundle.load(), "too old for this PTX");
}

TEST_CASE("the automatic choice says that a bundle's GPU code is for another GPU") {
  TestBundle bundle;
  bundle.manifest.code["sm_990"] = "sm_80.ptx";
  bundle.manifest.code.erase("sm_80");
  for (Variant& variant : bundle.manifest.variants) {
    variant.targets["sm_990"] = variant.targets.extract("sm_80").mapped();
  }
  bundle.write();
  check_fallback(bundle.load(), "compile it with --target sm_80");
  CHECK(std::string(Context(bundle.load()).fallback_reason()).empty());
}

// The stand-in runs only PTX, and takes it under any name, as a real driver does.
TEST_CASE("a cubin that fits the GPU and the target is used in place of the PTX") {
  TestBundle bundle;
  const int capability = GpuInfo(0).capability;
  const std::string ptx = bundle.files["sm_80.ptx"];
  bundle.files["x.cubin"] = ptx + '\0';
  bundle.files["sm_80.ptx"] = replaced(ptx, "add.rn", "frobnicate");
  bundle.manifest.code["sm_990"] = "sm_80.ptx";
  bundle.manifest.variants.resize(1);
  bundle.manifest.variants[0].targets["sm_990"] = bundle.plan();
  const auto run_with = [&](int level, const char* target) {
    bundle.manifest.cubins = {{cat("sm_", level), {target, "x.cubin"}}};
    bundle.write();
    Context context = on_gpu(bundle.load());
    Buffers buffers;
    buffers.bind(context);
    context.run();
    CHECK(buffers.are_right());
  };
  run_with(capability, "sm_80");
  run_with(capability / 10 * 10, "sm_80");
  for (const int level : {capability + 1, capability - 10}) {
    check_refusal([&] { run_with(level, "sm_80"); }, "frobnicate", DETC_SYSTEM_ERROR);
  }
  check_refusal([&] { run_with(capability, "sm_990"); }, "frobnicate", DETC_SYSTEM_ERROR);

  // One that the driver refuses.
  bundle.files["x.cubin"] = std::exchange(bundle.files["sm_80.ptx"], ptx) + '\0';
  run_with(capability, "sm_80");
}

TEST_CASE("a plan with no launches runs") {
  TestBundle bundle;
  bundle.plan() = bundle.plan(bundle.cpu_target) = {};
  bundle.manifest.variants[0].outputs.clear();
  bundle.write();
  Context context = on_gpu(bundle.load());
  const Buffers buffers;
  context.bind_input("x", buffers.x);
  context.bind_input("state", buffers.state);
  CHECK_NOTHROW(context.run());
}

TEST_CASE("what the GPU cannot do is explained") {
  TestBundle bundle;
  const auto check_fault = [&](const std::string& part, detc_status status = DETC_SYSTEM_ERROR) {
    bundle.write();
    check_refusal([&] { on_gpu(bundle.load()); }, part, status);
  };
  SUBCASE("a failed allocation") {
    bundle.plan().arena_bytes = int64_t{1} << 45;
    check_fault("cannot allocate 35184372088832 bytes for a context's working memory");
  }
  SUBCASE("too much shared memory") {
    bundle.plan().launches[3].scratch_bytes = 1 << 20;
    check_fault(R"("reverse" needs 1048576 bytes of shared memory)");
  }
  SUBCASE("a missing kernel") {
    bundle.plan().launches[3].kernel = "absent";
    check_fault(R"(sm_80.ptx: there is no kernel "absent")", DETC_BAD_INPUT);
  }
  SUBCASE("wrong PTX") {
    bundle.files["sm_80.ptx"] = replaced(bundle.files["sm_80.ptx"], "add.rn", "frobnicate");
    check_fault("frobnicate");
  }
  SUBCASE("PTX that is newer than the driver") {
    bundle.files["sm_80.ptx"] = replaced(bundle.files["sm_80.ptx"], "7.0", "99.0");
    check_fault("too old for this PTX");
  }
  SUBCASE("a GPU that is not there") {
    check_refusal([&] { Context(bundle.load(), {.device = DETC_DEVICE_CUDA, .cuda_device = 99}); },
                  "no CUDA device 99");
  }
}

TEST_CASE("timing on the GPU runs the plan, and gives a time for each launch") {
  check_timing(runtime::Device::Cuda);
}

}  // namespace
}  // namespace detc::test
