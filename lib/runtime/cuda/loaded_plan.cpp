#include "runtime/cuda/loaded_plan.h"

#include <algorithm>

namespace detc::cuda {

LoadedPlan::LoadedPlan(const Gpu& gpu, const Module& module, const Plan& plan,
                       runtime::ArgumentTable arguments, bool as_graph)
    : plan_(plan),
      arguments_(std::move(arguments)),
      steps_(plan.launches.size()),
      mark_(make_event(gpu)) {
  for (void*& slot : arguments_.slots()) parameters_.push_back(static_cast<void*>(&slot));
  for (size_t index = 0; index < size(); ++index) {
    const Launch& launch = plan.launches[index];
    const bool has_parameters = !launch.arguments.empty() || !launch.sizes.empty();
    steps_[index].kernel = {
        .func = module.function(launch.kernel),
        .gridDimX = static_cast<unsigned>(launch.tasks),
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = static_cast<unsigned>(launch.threads),
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = static_cast<unsigned>(launch.scratch_bytes),
        .kernelParams = has_parameters ? &parameters_[arguments_.start(index)] : nullptr};
    for (int64_t wait : launch.waits) {
      if (!steps_[wait].finished.get()) steps_[wait].finished = make_event(gpu);
    }
  }
  if (as_graph && size() > 0) build_graph(gpu);
}

void LoadedPlan::build_graph(const Gpu& gpu) {
  constexpr const char* kAction = "build a CUDA graph";
  CUgraph_st* graph = nullptr;
  check(driver().cuGraphCreate(&graph, 0), kAction);
  graph_ = {gpu, graph};
  std::vector<CUgraphNode_st*> last_on_stream(plan_.streams);
  for (size_t index = 0; index < size(); ++index) {
    const Launch& launch = plan_.launches[index];
    std::vector<CUgraphNode_st*> before;
    if (last_on_stream[launch.stream]) before.push_back(last_on_stream[launch.stream]);
    for (int64_t wait : launch.waits) {
      // The driver refuses a dependency that is listed twice.
      if (std::ranges::count(before, steps_[wait].node) == 0) before.push_back(steps_[wait].node);
    }
    Step& step = steps_[index];
    check(driver().cuGraphAddKernelNode(&step.node, graph, before.data(), before.size(),
                                        &step.kernel),
          kAction);
    last_on_stream[launch.stream] = step.node;
  }
  CUgraphExec_st* executable = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&executable, graph, 0), kAction);
  executable_ = {gpu, executable};
}

// Both calls change later launches of the graph alone, not those that are in flight. A grid cannot
// be empty, so a node without tasks is disabled, and then only passes on its dependencies.
void LoadedPlan::update_node(size_t index) {
  constexpr const char* kAction = "update a CUDA graph";
  Step& step = steps_[index];
  const bool needed = !arguments_.is_skipped(index);
  if (needed) {
    step.kernel.gridDimX = static_cast<unsigned>(arguments_.tasks(index));
    check(driver().cuGraphExecKernelNodeSetParams(executable_.get(), step.node, &step.kernel),
          kAction);
  }
  if (needed != step.node_is_enabled) {
    check(driver().cuGraphNodeSetEnabled(executable_.get(), step.node, needed ? 1 : 0), kAction);
    step.node_is_enabled = needed;
  }
  arguments_.mark_seen(index);
}

void LoadedPlan::replay(CUstream_st* stream) {
  if (size() == 0) return;
  for (size_t index = 0; index < size(); ++index) {
    if (arguments_.has_changed(index)) update_node(index);
  }
  check(driver().cuGraphLaunch(executable_.get(), stream), "launch a CUDA graph");
}

void LoadedPlan::launch_all(CUstream_st* stream, std::span<const Stream> sides) {
  sides = sides.first(plan_.streams - 1);
  for (const Stream& side : sides) follow(side.get(), stream);
  for (size_t index = 0; index < size(); ++index) {
    const Launch& planned = plan_.launches[index];
    CUstream_st* own = planned.stream == 0 ? stream : sides[planned.stream - 1].get();
    for (int64_t wait : planned.waits) {
      check(driver().cuStreamWaitEvent(own, steps_[wait].finished.get(), 0), "order CUDA streams");
    }
    launch(index, own);
    if (CUevent_st* finished = steps_[index].finished.get()) {
      check(driver().cuEventRecord(finished, own), "order CUDA streams");
    }
  }
  for (const Stream& side : sides) follow(stream, side.get());
}

void LoadedPlan::launch(size_t index, CUstream_st* stream) const {
  if (arguments_.is_skipped(index)) return;
  const KernelNodeParams& kernel = steps_[index].kernel;
  const auto blocks = static_cast<unsigned>(arguments_.tasks(index));
  check(driver().cuLaunchKernel(kernel.func, blocks, 1, 1, kernel.blockDimX, 1, 1,
                                kernel.sharedMemBytes, stream, kernel.kernelParams, nullptr),
        "launch a kernel");
}

void LoadedPlan::follow(CUstream_st* follower, CUstream_st* leader) const {
  // A wait takes the event as it is now, so one event serves for all.
  check(driver().cuEventRecord(mark_.get(), leader), "order CUDA streams");
  check(driver().cuStreamWaitEvent(follower, mark_.get(), 0), "order CUDA streams");
}

}  // namespace detc::cuda
