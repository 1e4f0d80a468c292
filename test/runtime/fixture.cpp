#include "fixture.h"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <numeric>

#include "runtime/context.h"
#include "support/error.h"
#include "support/files.h"
#include "support/sha256.h"
#include "target/host.h"

namespace detc::test {
namespace {

constexpr int kTask = 64;

Plan make_plan(int64_t n, int threads) {
  enum : int64_t { kX, kState, kY, kNext, kC, kLeft, kRight, kBoth };
  const int64_t bytes = n * 4;
  Plan plan{.arena_bytes = 3 * bytes, .streams = 3};
  plan.buffers = {{Space::Input, 0, 0, bytes},      {Space::Input, 1, 0, bytes},
                  {Space::Output, 0, 0, bytes},     {Space::Output, 1, 0, bytes},
                  {Space::Constant, 0, 256, bytes}, {Space::Arena, 0, 0, bytes},
                  {Space::Arena, 0, bytes, bytes},  {Space::Arena, 0, 2 * bytes, bytes}};
  plan.launches = {{"sum", {"left"}, {{kX}, {kC}, {kLeft, true}}, 0},
                   {"sum", {"right"}, {{kX}, {kX}, {kRight, true}}, 1},
                   {"sum", {"both"}, {{kLeft}, {kRight}, {kBoth, true}}, 0, {1}},
                   {.kernel = "reverse",
                    .nodes = {"y"},
                    .arguments = {{kBoth}, {kY, true}},
                    .stream = 1,
                    .waits = {2},
                    .scratch_bytes = 65536 + kTask * 4},
                   {"sum", {"next"}, {{kState}, {kX}, {kNext, true}}, 2}};
  for (Launch& launch : plan.launches) {
    launch.tasks = n / kTask;
    launch.threads = threads;
    launch.flops = 1'000'000;  // Enough for a CPU to overlap the launches.
  }
  return plan;
}

std::string make_constants() {
  std::vector<float> values(64 + 1024);
  std::iota(values.begin(), values.end(), -64.0F);
  return {reinterpret_cast<const char*>(values.data()), values.size() * 4};
}

}  // namespace

TestBundle::TestBundle() : cpu_target(cpu::supported_targets().back()) {
  std::string pattern = std::filesystem::temp_directory_path() / "detc tést-XXXXXX";
  folder = mkdtemp(pattern.data());
  manifest.code = {{cpu_target, "cpu.so"}, {"sm_80", "sm_80.ptx"}};
  for (int64_t n : kSizes) {
    const TensorType floats{DType::F32, {n}};
    const TensorType empty{DType::I32, {0, 3}};
    manifest.variants.push_back({{{"n", n}},
                                 {{"x", floats}, {"state", floats}, {"nothing", empty}},
                                 {{"y", floats}, {"next", floats, "state"}, {"nothing", empty}},
                                 {{cpu_target, make_plan(n, 1)}, {"sm_80", make_plan(n, kTask)}}});
  }
  files = {{"cpu.so", read_file(KERNELS_SO)},
           {"sm_80.ptx", read_file(KERNELS_PTX)},
           {kConstantsFile, make_constants()}};
  write();
}

TestBundle::~TestBundle() { std::filesystem::remove_all(folder); }

void TestBundle::write() {
  for (const auto& [name, bytes] : files) {
    std::filesystem::remove(folder / name);  // It may be mapped.
    write_file(folder / name, bytes);
    manifest.file_hashes[name] = sha256_hex(bytes);
  }
  write_file(folder / kManifestFile, serialize(manifest));
}

void TestBundle::add_checks() {
  for (Variant& variant : manifest.variants) {
    const auto n = static_cast<long double>(variant.dims.at("n"));
    variant.inputs.push_back({"id", {DType::I64, {1}}, ValueRange{0, n}});
    variant.checks = {{"nothing", DType::I64, 0, 1}, {R"(the input "id")", DType::I64, 0, n}};
    for (auto& [target, plan] : variant.targets) {
      const int64_t id = std::ssize(plan.buffers);
      plan.buffers.push_back({Space::Input, 3, 0, 8});
      plan.buffers.push_back({Space::Checks, 0, 0, 16});
      plan.launches.push_back({.kernel = "note",
                               .arguments = {{id}, {id + 1, true}},
                               .stream = 2,
                               .tasks = 1,
                               .threads = 1});
    }
  }
  manifest.features = {kChecksFeature};
  manifest.format = format_needed(manifest);
  write();
}

Buffers::Buffers(int64_t n, float seed) : x(n), state(n), y(n), next(n), right_y(n), right_next(n) {
  for (int64_t i = 0; i < n; ++i) {
    x[i] = seed / static_cast<float>(i + 3);
    state[i] = seed * static_cast<float>(i % 7);
    right_y[i ^ (kTask - 1)] = (x[i] + static_cast<float>(i)) + (x[i] + x[i]);
    right_next[i] = state[i] + x[i];
  }
}

void Buffers::bind(Context& context) {
  context.bind_input("x", x);
  context.bind_input("state", state);
  context.bind_output("y", y);
  context.bind_output("next", next);
}

void check_timing(runtime::Device device) {
  runtime::Context context(std::make_shared<runtime::Bundle>(TestBundle().folder), {device});
  Buffers buffers;
  const size_t bytes = buffers.x.size() * sizeof(float);
  context.bind_input("x", DType::F32, buffers.x.data(), bytes);
  context.bind_input("state", DType::F32, buffers.state.data(), bytes);
  context.bind_output("y", DType::F32, buffers.y.data(), bytes);
  context.bind_output("next", DType::F32, buffers.next.data(), bytes);
  SUBCASE("runs") { CHECK(context.time_runs(3) >= 0); }
  SUBCASE("launches") { CHECK(context.time_launches().size() == 5); }
  CHECK(buffers.are_right());
}

void check_failed_checks(const detc_context_options& options) {
  TestBundle files;
  files.add_checks();
  Context context(files.load(), options);
  const auto run_with = [&](size_t variant, int64_t value) {
    context.select_variant(variant);
    Buffers buffers(kSizes[variant]);
    buffers.bind(context);
    context.bind_input("id", DETC_I64, &value, sizeof value);
    context.run();
    CHECK(buffers.are_right());
  };
  run_with(0, 255);
  check_refusal([&] { run_with(0, 256); }, R"(the input "id" got the value 256, which is outside)");
  context.wait();
  run_with(0, 0);
  check_refusal([&] { run_with(0, -3); }, "the value -3");
  // What one variant allows is not held against another.
  run_with(1, 1000);
  run_with(2, 63);
  check_refusal([&] { run_with(2, 64); }, "[0, 64)");
  run_with(1, 1023);
}

void check_fallback(const Bundle& bundle, const std::string& part) {
  const Context context(bundle, {.device = DETC_DEVICE_AUTO});
  CHECK(context.device() == DETC_DEVICE_CPU);
  const std::string reason = context.fallback_reason();
  CHECK(reason.empty() == part.empty());
  CHECK_MESSAGE(reason.find(part) != std::string::npos, reason);
}

bool holds_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit([&]() noexcept { return body(); }() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

void check_refusal(const std::function<void()>& action, const std::string& part,
                   detc_status status) {
  std::string message = "nothing was refused";
  try {
    action();
  } catch (const RuntimeError& error) {
    message = error.what();
    CHECK(error.status() == status);
  } catch (const Error& error) {
    message = error.report();
  }
  CHECK_MESSAGE(message.find(part) != std::string::npos, cat(message, "\nlacks: ", part));
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const size_t place = text.find(from);
  REQUIRE(place != std::string::npos);
  return text.replace(place, from.size(), to);
}

}  // namespace detc::test
