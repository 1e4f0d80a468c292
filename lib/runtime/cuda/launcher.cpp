#include "runtime/cuda/launcher.h"

#include <algorithm>

namespace detc::cuda {
namespace {

constexpr const char* kOrdering = "order CUDA streams";

}  // namespace

Launcher::Launcher(const Gpu& gpu, const Module& module, const runtime::ArgumentTable& arguments,
                   std::span<const Stream> sides)
    : arguments_(arguments), sides_(sides), mark_(make_event(gpu)) {
  const std::vector<Launch>& launches = arguments.plan().launches;
  for (const Launch& launch : launches) {
    kernels_.push_back({module.function(launch.kernel)});
    parameters_.resize(std::max(parameters_.size(), launch.arguments.size() + launch.sizes.size()));
    for (const int64_t wait : launch.waits) {
      if (!kernels_[wait].finished.get()) kernels_[wait].finished = make_event(gpu);
    }
  }
  for (const runtime::Outline::Stage& stage : arguments.outline().stages()) {
    std::vector<CUstream_st*>& used = sides_of_stage_.emplace_back();
    for (const Launch& launch : std::span(launches).subspan(stage.first, stage.size())) {
      if (launch.stream == 0) continue;
      CUstream_st* side = sides[launch.stream - 1].get();
      if (std::ranges::count(used, side) == 0) used.push_back(side);
    }
  }
}

StageArguments Launcher::present(size_t stage) const {
  const size_t first = arguments_.outline().stages()[stage].first;
  return {arguments_.tasks().data() + first, arguments_.slots().data() + arguments_.start(first)};
}

const KernelNodeParams& Launcher::describe(size_t launch, int64_t tasks, void* const* slots) {
  const Launch& planned = arguments_.plan().launches[launch];
  const size_t count = arguments_.start(launch + 1) - arguments_.start(launch);
  // The driver only reads them.
  for (size_t i = 0; i < count; ++i)
    parameters_[i] = static_cast<void*>(const_cast<void**>(slots + i));
  return described_ = {.func = kernels_[launch].function,
                       .gridDimX = static_cast<unsigned>(tasks),
                       .gridDimY = 1,
                       .gridDimZ = 1,
                       .blockDimX = static_cast<unsigned>(planned.threads),
                       .blockDimY = 1,
                       .blockDimZ = 1,
                       .sharedMemBytes = static_cast<unsigned>(planned.scratch_bytes),
                       .kernelParams = count > 0 ? parameters_.data() : nullptr};
}

void Launcher::launch(size_t launch, int64_t tasks, void* const* slots, CUstream_st* stream) {
  if (tasks == 0) return;
  const KernelNodeParams& kernel = describe(launch, tasks, slots);
  check(driver().cuLaunchKernel(kernel.func, kernel.gridDimX, 1, 1, kernel.blockDimX, 1, 1,
                                kernel.sharedMemBytes, stream, kernel.kernelParams, nullptr),
        "launch a kernel");
}

void Launcher::launch_stage(size_t stage, StageArguments given, CUstream_st* stream) {
  const std::vector<CUstream_st*>& sides = sides_of_stage_[stage];
  for (CUstream_st* side : sides) check(follow(side, stream), kOrdering);
  try {
    launch_forked(stage, given, stream);
  } catch (const Error&) {
    for (CUstream_st* side : sides) follow(stream, side);
    throw;
  }
  for (CUstream_st* side : sides) check(follow(stream, side), kOrdering);
}

void Launcher::launch_forked(size_t stage, StageArguments given, CUstream_st* stream) {
  const auto [first, last, in_loop] = arguments_.outline().stages()[stage];
  for (size_t index = first; index < last; ++index) {
    const Launch& planned = arguments_.plan().launches[index];
    CUstream_st* own = planned.stream == 0 ? stream : sides_[planned.stream - 1].get();
    for (const int64_t wait : planned.waits) {
      check(driver().cuStreamWaitEvent(own, kernels_[wait].finished.get(), 0), kOrdering);
    }
    launch(index, given.tasks[index - first],
           given.slots + (arguments_.start(index) - arguments_.start(first)), own);
    if (CUevent_st* finished = kernels_[index].finished.get()) {
      check(driver().cuEventRecord(finished, own), kOrdering);
    }
  }
}

Result Launcher::follow(CUstream_st* follower, CUstream_st* leader) const {
  // A wait takes the event as it is now, so one event serves for all.
  const Result result = driver().cuEventRecord(mark_.get(), leader);
  return result != kSuccess ? result : driver().cuStreamWaitEvent(follower, mark_.get(), 0);
}

}  // namespace detc::cuda
