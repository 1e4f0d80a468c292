#include <doctest/doctest.h>

#include <atomic>
#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <optional>

#include "ranged_fixture.h"
#include "steps_checks.h"
#include "support/files.h"
#include "target/host.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace detc::test {
namespace {

bool runs_right(Context& context, int64_t n = kSizes[0]) {
  Buffers buffers(n);
  buffers.bind(context);
  context.run();
  return buffers.are_right();
}

TEST_CASE("every variant runs, on any number of threads") {
  const Bundle bundle = TestBundle().load();
  for (int threads : {0, 1, 2, 5, 40}) {
    Context context(bundle, {.threads = threads, .variant = 2});
    for (size_t variant : {2, 0, 1, 0}) {
      context.select_variant(variant);
      CHECK(runs_right(context, kSizes[variant]));
    }
  }
}

TEST_CASE("a bundle lists its variants, and finds the smallest that fits") {
  const Bundle bundle = TestBundle().load();
  CHECK(bundle.dims(1).at(0).size == 1024);
  CHECK(bundle.inputs(1).at(1).bytes == 4096);
  CHECK(std::string(bundle.outputs().at(1).alias) == "state");
  CHECK(bundle.outputs(3).empty());
  CHECK(bundle.find_variant({}) == 2);
  CHECK(bundle.find_variant({{"n", 64}}) == 2);
  CHECK(bundle.find_variant({{"n", 65}}) == 0);
  CHECK(bundle.find_variant({{"n", 257}}) == 1);
  check_refusal([&] { bundle.find_variant({{"n", 1025}}); }, "has n=256; n=1024; n=64");
  check_refusal([&] { bundle.find_variant({{"m", 1}}); }, R"(no dimension "m")");
  check_refusal([&] { bundle.find_variant({{"n", -1}}); }, "size -1");
}

TEST_CASE("with several dimensions, the smallest product that fits is found") {
  TestBundle files;
  std::vector<Variant>& variants = files.manifest.variants;
  variants[0].dims = {{"batch", 8}, {"seq", 64}};
  variants[1].dims = {{"batch", 1}, {"seq", 512}};
  variants[2].dims = {{"batch", 2}, {"seq", 128}};
  files.write();
  const Bundle bundle = files.load();
  CHECK(bundle.find_variant({{"batch", 1}, {"seq", 60}}) == 2);
  CHECK(bundle.find_variant({{"batch", 3}, {"seq", 60}}) == 0);
  CHECK(bundle.find_variant({{"seq", 129}}) == 1);
  check_refusal([&] { bundle.find_variant({{"batch", 3}, {"seq", 65}}); }, "no variant fits");
}

TEST_CASE("an input shows its range, rounded inwards") {
  TestBundle files;
  files.add_checks();
  files.manifest.variants[1].inputs[3].range = {-0x1p60L - 1, 0x1p60L + 255};
  files.write();
  const Bundle bundle = files.load();
  const auto range_of = [](const detc_tensor_info& tensor) {
    return std::pair(tensor.range_low, tensor.range_high);
  };
  CHECK((range_of(bundle.inputs().at(3)) == std::pair(0.0, 256.0)));
  CHECK((range_of(bundle.inputs(1).at(3)) == std::pair(-0x1p60, 0x1p60)));
  CHECK((range_of(bundle.inputs().at(0)) == std::pair(-HUGE_VAL, HUGE_VAL)));
  CHECK((range_of(bundle.outputs().at(0)) == std::pair(-HUGE_VAL, HUGE_VAL)));
}

TEST_CASE("a failed check fails its run alone") {
  for (int threads : {1, 3}) check_failed_checks({.threads = threads});
}

TEST_CASE("binding an input that was compiled in names the flag that keeps it") {
  TestBundle files;
  files.manifest.constant_inputs = {"bias"};
  files.write();
  const Buffers buffers;
  check_refusal([&] { Context(files.load()).bind_input("bias", buffers.x); },
                R"(read the model with --keep-input "bias")");
}

TEST_CASE("a wrong binding is refused, and leaves the old one") {
  Context context(TestBundle().load());
  Buffers buffers;
  check_refusal([&] { context.run(); }, R"(input "x" is not bound)");
  buffers.bind(context);
  const auto* x = reinterpret_cast<const char*>(buffers.x.data());
  check_refusal([&] { context.bind_input("y", buffers.y); }, R"(there is no input "y")");
  check_refusal([&] { context.bind_input("x", DETC_I32, x, 1024); }, "holds i32");
  check_refusal([&] { context.bind_input("x", DETC_F32, x, 256); }, "takes 1024 bytes");
  check_refusal([&] { context.bind_input("x", DETC_F32, x + 2, 1024); }, "aligned to 4");
  check_refusal([&] { context.bind_input("x", DETC_F32, nullptr, 1024); }, "is null");
  check_refusal([&] { context.bind_input("x", DETC_F32, x, 1024, DETC_MEMORY_DEVICE); }, "CPU");
  check_refusal([&] { context.select_variant(3); }, "no variant 3");
  check_refusal([&] { context.enqueue(nullptr); }, "CUDA stream");
  context.bind_input("nothing", DETC_I32, nullptr, 0);
  context.run();
  CHECK(buffers.are_right());

  context.select_variant(1);
  check_refusal([&] { context.run(); }, "is not bound");
}

TEST_CASE("only inputs and a whole declared alias may overlap") {
  Context context(TestBundle().load());
  std::vector<float> memory(2048, 1);
  const auto run_at = [&](int x, int state, int y, int next) {
    context.bind_input("x", DETC_F32, &memory[x], 1024);
    context.bind_input("state", DETC_F32, &memory[state], 1024);
    context.bind_output("y", DETC_F32, &memory[y], 1024);
    context.bind_output("next", DETC_F32, &memory[next], 1024);
    context.run();
  };
  run_at(0, 256, 512, 256);
  context.run();
  CHECK(memory[256] == 3);
  run_at(0, 1, 257, 513);
  check_refusal([&] { run_at(0, 256, 512, 0); }, R"(input "x" and output "next" overlap)");
  check_refusal([&] { run_at(0, 256, 1024, 257); }, "overlap");
  check_refusal([&] { run_at(0, 256, 256, 512); }, "overlap");
  check_refusal([&] { run_at(0, 256, 512, 767); }, "overlap");
  check_refusal([&] { run_at(256, 256, 512, 256); }, "overlap");
}

TEST_CASE("wrong options are refused") {
  TestBundle bundle;
  const auto create = [&](detc_context_options options) { Context(bundle.load(), options); };
  check_refusal([&] { create({.threads = -1}); }, "threads");
  check_refusal([&] { create({.target = "z80"}); }, R"(no code for "z80")");
  check_refusal([&] { create({.target = "sm_80"}); }, "cannot run sm_80");
  check_refusal([&] { create({.variant = 3}); }, "no variant 3");

  bundle.plan(bundle.cpu_target).launches[0].kernel = "absent";
  bundle.write();
  check_refusal([&] { create({}); }, R"(no kernel "absent")");
  bundle.files["cpu.so"] = "not a shared object";
  bundle.write();
  check_refusal([&] { create({}); }, "cannot load the code", DETC_SYSTEM_ERROR);
  bundle.manifest.code.erase(bundle.cpu_target);
  for (Variant& variant : bundle.manifest.variants) variant.targets.erase(bundle.cpu_target);
  bundle.write();
  check_refusal([&] { create({}); }, "no code for this CPU");
}

TEST_CASE("an arena that does not fit is a fault of the system") {
  TestBundle bundle;
  bundle.plan(bundle.cpu_target).arena_bytes = int64_t{1} << 50;
  bundle.write();
  check_refusal([&] { Context(bundle.load()); }, "out of memory", DETC_SYSTEM_ERROR);
}

TEST_CASE("the best target is chosen, unless another is asked for") {
  TestBundle bundle;
  const std::string best = cpu::supported_targets().front();
  bundle.manifest.code[best] = "cpu.so";
  for (Variant& variant : bundle.manifest.variants) {
    variant.targets[best] = variant.targets[bundle.cpu_target];
  }
  bundle.write();
  CHECK(Context(bundle.load()).target() == best);
  CHECK(Context(bundle.load(), {.target = bundle.cpu_target.c_str()}).target() ==
        bundle.cpu_target);
}

TEST_CASE("a bundle recompiled at the same path is not taken for the old one") {
  TestBundle bundle;
  std::optional<Context> old(bundle.load());
  bundle.files["cpu.so"] = read_file(OTHER_KERNELS_SO);
  bundle.write();
  const auto subtracts = [&] {
    Context context(bundle.load());
    Buffers buffers;
    buffers.bind(context);
    context.run();
    return buffers.next[1] == buffers.state[1] - buffers.x[1];
  };
  CHECK(subtracts());
  CHECK(runs_right(*old));
  old.reset();
  CHECK(subtracts());
}

/// Turns on flush-to-zero in this thread.
void flush_subnormals() {
  std::fenv_t mode;
  std::fegetenv(&mode);
#if defined(__x86_64__)
  mode.__mxcsr |= 0x8040;
#else
  mode.__fpcr |= 1 << 24;
#endif
  std::fesetenv(&mode);
}

TEST_CASE("the caller's floating-point mode is neither used nor changed") {
  const Bundle bundle = TestBundle().load();
  for (float seed : {1.0F, 1e-38F}) {
    Buffers buffers(1024, seed);
    std::fesetround(FE_UPWARD);
    flush_subnormals();
    Context context(bundle, {.threads = 3, .variant = 1});
    buffers.bind(context);
    std::feclearexcept(FE_ALL_EXCEPT);
    context.run();
    const int flags = std::fetestexcept(FE_ALL_EXCEPT);
    volatile float tiny = 2e-38F;
    volatile float flushed = tiny / 4;
    volatile float rounded = tiny * 1e20F + 1;
    std::fesetenv(FE_DFL_ENV);
    CHECK(buffers.are_right());
    CHECK(flags == 0);
    CHECK(+flushed == 0);
    CHECK(+rounded > 1);
  }
}

TEST_CASE("binding and running allocate nothing, even the first time") {
  TestBundle files;
  files.add_checks();
  Context context(files.load(), {.threads = 3});
  const int64_t id[] = {7};
  context.bind_input("id", id);
  Buffers first;
  Buffers second(kSizes[0], 2);
  const int64_t before = allocations;
  for (int i = 0; i < 100; ++i) {
    (i % 2 == 0 ? first : second).bind(context);
    context.run();
  }
  const int64_t after = allocations;
  CHECK(before > 0);
  CHECK(after == before);
  CHECK((first.are_right() && second.are_right()));
}

TEST_CASE("setting sizes, asking for shapes and running at them allocate nothing") {
  Context context(RangedBundle().load(), {.threads = 3});
  std::vector<RangedBuffers> cases;
  for (const auto& [past, seq] : kRangedSizes) cases.emplace_back(past, seq);
  int64_t elements = 0;
  const int64_t before = allocations;
  for (RangedBuffers& buffers : cases) {
    buffers.set_dims(context);
    detc_context_output_shape(context.get(), "all", &elements, 1, nullptr);
    buffers.bind(context);
    context.run();
  }
  const int64_t after = allocations;
  CHECK(after == before);
  CHECK(elements == 2);
  for (const RangedBuffers& buffers : cases) CHECK(buffers.are_right());
}

TEST_CASE("loops, branches and found shapes allocate nothing") {
  const CountedBundle counted;
  Context loop(counted.load(), {.threads = 3}), growth(GrowingBundle().load(), {.threads = 3});
  Words words;
  std::vector<float> x(80), rows(80);
  words.bind(loop);
  words.bind(growth);
  growth.bind_input("x", x);
  growth.bind_output("rows", rows);
  int64_t shape[2] = {};
  const int64_t before = allocations;
  for (const int64_t size : {4, 1, 3}) {
    words.given[0] = 2 * size;
    growth.set_dim("n", size);
    growth.run();
    detc_context_output_shape(growth.get(), "rows", shape, 2, nullptr);
    loop.set_dim("n", size);
    loop.run();
  }
  const int64_t after = allocations;
  CHECK(after == before);
  CHECK((shape[0] == 3 && shape[1] == 5));
  CHECK(words.state[0] == counted.state_after(7, 6, {{"n", 3}}));
}

TEST_CASE("the child of a fork can use old and new contexts") {
  const Bundle bundle = TestBundle().load();
  std::optional<Context> old(std::in_place, bundle, detc_context_options{.threads = 3});
  REQUIRE(runs_right(*old));
  CHECK(holds_in_child([&] {
    Context fresh(bundle, {.threads = 3});
    const bool right = runs_right(*old) && runs_right(fresh);
    old.reset();
    return right;
  }));
}

TEST_CASE("timing runs the plan, and gives a time for each launch") {
  check_timing(runtime::Device::Cpu);
}

TEST_CASE("timing follows the steps") { check_timing_of_steps(runtime::Device::Cpu); }

TEST_CASE("steps run and stop, on one thread and on several") {
  for (const int threads : {1, 3}) check_steps({.threads = threads});
}

TEST_CASE("max_turns is validated, and a program that lacks the field gets the default") {
  const Bundle bundle = GrowingBundle().load();
  for (const int64_t turns : {int64_t{-1}, kMostTurns + 1}) {
    check_refusal([&] { Context(bundle, {.max_turns = turns}); }, "max_turns must be from 0");
  }
  CHECK_NOTHROW(Context(bundle, {.max_turns = kMostTurns}));
  const detc_context_options old{.size = offsetof(detc_context_options, max_turns),
                                 .max_turns = -1};
  detc_context* context = nullptr;
  CHECK(detc_context_create(bundle.get(), &old, &context) == DETC_OK);
  detc_context_free(context);
}

TEST_CASE("an output whose size a run finds is listed as such, at its bound") {
  const Bundle bundle = GrowingBundle().load();
  const std::vector<detc_tensor_info> outputs = bundle.outputs();
  CHECK(outputs[0].size_is_found == 0);
  CHECK(outputs[1].size_is_found != 0);
  CHECK(outputs[1].bytes == 320);
  CHECK(bundle.ranges().size() == 1);
  const Bundle ranged = RangedBundle().load();
  CHECK(ranged.outputs()[0].size_is_found == 0);
}

}  // namespace
}  // namespace detc::test
