#include "runtime/cpu/executor.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>

#include "runtime/arguments.h"
#include "runtime/check_log.h"
#include "runtime/cpu/library.h"
#include "runtime/cpu/machine.h"
#include "runtime/cpu/team.h"
#include "runtime/cpu/threads.h"
#include "runtime/cpu/waves.h"
#include "support/error.h"
#include "target/host.h"

namespace detc::cpu {
namespace {

using namespace runtime;

std::shared_ptr<const Library> library_of(const Bundle& bundle, const std::string& target) {
  return bundle.shared<Library>(target, [&] {
    return std::make_shared<Library>(bundle.code(target).bytes(), bundle.code_path(target));
  });
}

std::string choose_target(const Bundle& bundle, const std::string& asked) {
  const std::vector<std::string> supported = supported_targets();
  for (const std::string& target : supported) {
    if (asked.empty() ? bundle.manifest().code.contains(target) : target == asked) return target;
  }
  if (supported.empty()) fail_system("this CPU is too old: detc needs AVX2 and FMA (x86-64-v3)");
  if (!asked.empty()) fail("this CPU cannot run ", asked, " code, only ", join(supported));
  fail("the bundle has no code for this CPU, only for ", bundle.target_list(),
       ": compile it with --target ", supported.back());
}

template <class Action>
double seconds_of(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const Bundle& bundle, const Placement& placement, const Needs& needs)
      : Executor(placement),
        bundle_(bundle),
        library_(library_of(bundle, placement.target)),
        seats_(static_cast<int>(std::min<int64_t>(placement.threads, needs.tasks * needs.streams))),
        arena_bytes_(round_up(needs.arena_bytes, kBufferAlignment)),
        scratch_stride_(round_up(needs.scratch_bytes, kBufferAlignment)),
        checks_(bundle.manifest()),
        memory_(checks_offset() + checks_.bytes()),
        loaded_plans_(bundle.manifest().variants.size()),
        team_(seats_, memory_.data() + arena_bytes_, scratch_stride_) {
    job_.reserve(needs.streams);
    checks_.attach(memory_.data() + checks_offset());
  }

  void select_variant(size_t index) override {
    if (!loaded_plans_[index]) loaded_plans_[index] = prepare(index);
    variant_ = index;
    loaded_ = &*loaded_plans_[index];
  }

  void reserve(size_t /*slot*/, const Binding& /*binding*/) override {}

  void resize(const Sizes& sizes) override {
    loaded_->arguments.resize(sizes);
    const StandardFloatMode mode;  // Costs are estimated in floating point.
    loaded_->waves.arrange(loaded_->arguments, sizes);
  }

  void bind(std::span<const Binding> bindings) override { loaded_->arguments.bind(bindings); }

  void run() override {
    launch_all();
    checks_.note_run(variant_);
    checks_.report();
  }

  void enqueue(CUstream_st* /*stream*/) override {
    fail("a context on the CPU cannot run on a CUDA stream");
  }

  void wait() override {}

  double time_runs(int runs) override {
    const double seconds = seconds_of([&] {
      for (int i = 0; i < runs; ++i) launch_all();
    });
    checks_.clear();
    return seconds / runs;
  }

  std::vector<double> time_launches() override {
    std::vector<double> seconds;
    seconds.reserve(loaded_->kernels.size());
    const StandardFloatMode mode;
    for (size_t index = 0; index < loaded_->kernels.size(); ++index) {
      seconds.push_back(seconds_of([&] { launch(index); }));
    }
    team_.rest();
    checks_.clear();
    return seconds;
  }

 private:
  struct LoadedPlan {
    ArgumentTable arguments;
    Waves waves;
    std::vector<CpuKernel> kernels;
  };

  size_t checks_offset() const { return arena_bytes_ + seats_ * scratch_stride_; }

  LoadedPlan prepare(size_t index) const {
    const Variant& variant = bundle_.manifest().variants[index];
    const Plan& plan = variant.targets.at(placement().target);
    const auto memory = reinterpret_cast<uintptr_t>(memory_.data());
    const ArgumentTable::Bases bases{
        .constants = reinterpret_cast<uintptr_t>(bundle_.constants().data()),
        .arena = memory,
        .checks = memory + checks_offset() + checks_.offset(index),
        .empty = reinterpret_cast<uintptr_t>(kEmptyBuffer)};
    LoadedPlan loaded{{variant, plan, bases}, {variant, plan, seats_}};
    for (const Launch& launch : plan.launches) {
      loaded.kernels.push_back(library_->kernel(launch.kernel));
    }
    return loaded;
  }

  /// Calls `start(kernel, arguments, tasks)`, unless the launch is skipped.
  template <class Start>
  void with_launch(size_t index, Start start) {
    ArgumentTable& arguments = loaded_->arguments;
    if (arguments.is_skipped(index)) return;
    start(loaded_->kernels[index], arguments.slots().data() + arguments.start(index),
          arguments.tasks(index));
  }

  void launch(size_t index) { with_launch(index, std::bind_front(&Team::launch, &team_)); }

  void launch(Wave wave) {
    job_.clear();
    for (const size_t index : wave) with_launch(index, std::bind_front(&Job::add, &job_));
    void* const argument = &job_;
    if (job_.tasks() > 0) team_.launch(Job::run, &argument, job_.tasks());
  }

  void launch_all() {
    const StandardFloatMode mode;
    for (const Wave wave : loaded_->waves.all()) wave.size() == 1 ? launch(wave[0]) : launch(wave);
    team_.rest();
  }

  const Bundle& bundle_;
  std::shared_ptr<const Library> library_;
  int seats_;
  size_t arena_bytes_;
  size_t scratch_stride_;
  CheckLog checks_;
  Pages memory_;  ///< The arena, then each seat's scratch, then the checks.
  std::vector<std::optional<LoadedPlan>> loaded_plans_;
  size_t variant_ = 0;
  LoadedPlan* loaded_ = nullptr;
  Job job_;
  Team team_;
};

}  // namespace

std::unique_ptr<Executor> make_executor(const Bundle& bundle, const ContextOptions& options) {
  const Placement placement{
      .device = Device::Cpu,
      .target = choose_target(bundle, options.target),
      .name = "CPU",
      .threads = options.threads > 0 ? options.threads : std::min(available_cpus(), kMaxThreads)};
  return std::make_unique<CpuExecutor>(bundle, placement,
                                       needs_of(bundle.manifest(), placement.target));
}

}  // namespace detc::cpu
